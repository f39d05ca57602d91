"""Fuzzes the flow validator, and measures how `check` scales: python -m benchmarks.flow_syntax [--seconds N]"""

import random
import re
import signal
import tempfile
import time
from pathlib import Path

import click

from mobile_agent.batch.validation import SuiteChecker
from mobile_agent.flows.syntax.validation import FlowEnvironment, analyze_flow

ROOT = Path(__file__).resolve().parents[1]
SUITE = ROOT / "examples" / "suite"
MAX_CPU_SECONDS = 5  # for one input
NOISE = [
    *"\"'“”「」$:：,，=(){}[]\\#\t\u3000 \0\ud800\U000f0000²٣９",
    "\n",
    "\n    ",
    "${",
    "9" * 30,
    " 2 times",
    " #v1 {",
]


def mutate_text(text, generator, fragments):
    start = generator.randrange(len(text) + 1)
    end = start + generator.choice([0, 0, 1, 5])
    insertion = generator.choice([*NOISE, text[start:end], *generator.sample(fragments, 20)])
    return text[:start] + insertion * generator.choice([0, 1, 1, 1, 2, 60, 2000]) + text[end:]


def run_fuzzer(seconds, seed):
    """Any exception ends the run, because `analyze_flow` returns its problems."""
    steps = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "flows.md").read_text(encoding="utf-8"))
    fragments, generator = [f"{word} " for step in steps for word in step.split()] + steps, random.Random(seed)
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    count, max_duration, deadline = 0, 0.0, time.process_time() + seconds
    while time.process_time() < deadline:
        lines = [
            generator.choice(["", "", "  ", "\t"]) + step
            for step in generator.choices(steps, k=generator.randint(1, 5))
        ]
        text = "\n".join(lines)
        for _ in range(generator.randint(0, 4)):
            text = mutate_text(text, generator, fragments)
        has_model = generator.random() < 0.5
        environment = FlowEnvironment(has_model, has_model, {"n": "2"}, {"code": "x"}, None, "", bool, directory=SUITE)
        start_time = time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
        try:
            analyze_flow(text, environment)
        except BaseException as error:
            error.add_note(f"Input: {text[:500]!r}")
            raise
        count, max_duration = count + 1, max(max_duration, time.process_time() - start_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(f"{count:,} inputs, no exception; the slowest took {max_duration:.2f} s of CPU time")


def measure_check(flow_count):
    """Return the CPU seconds for a directory of `flow_count` different flows that share a sub-flow."""
    text = (SUITE / "shop" / "cart.txt").read_text(encoding="utf-8") + 'Run _sign-in.txt with user="a", password="b"\n'
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (SUITE / "_shared" / "sign-in.txt").copy(directory / "_sign-in.txt")
        for number in range(flow_count):
            (directory / f"{number}.txt").write_text(text.replace("total", f"total_{number}"), encoding="utf-8")
        checker, start_time = SuiteChecker({}, ()), time.process_time()
        checker.check_paths([directory])
        assert (checker.flow_count, checker.list_findings()) == (flow_count, [])
        return time.process_time() - start_time


@click.command()
@click.option("--seconds", default=30.0, help="The CPU time of the fuzzing run.")
@click.option("--seed", default=0)
@click.option("--scaling/--no-scaling", default=True)
def main(seconds, seed, scaling):
    measure_check(1)  # compiles the grammar
    for flow_count in (100, 1000) if scaling else ():
        print(f"check on {flow_count:,} flows: {measure_check(flow_count):.2f} s of CPU time")
    run_fuzzer(seconds, seed)


if __name__ == "__main__":
    main()
