"""Count wrong texts that are saved or sent in seeded runs on a phone that drops and swaps typed characters.

python -m benchmarks.typing_faults [--runs 200] [--no-faults | --timing]
"""

import logging
import random
import statistics
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.harness.tables import print_table
from mobile_agent.execution.read_back.verifier import FieldVerifier
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from mobile_agent.virtual.phone import TIMING_MODEL, AdbServer, Conditions
from tests.support.ocr import get_ocr_directory
from tests.support.runs import read_steps
from tests.support.typing_runs import TypingCase, build_replies, get_submitted_texts, run_typing_case

WORDS = (
    "meet", "lunch", "call", "little", "office", "ticket", "noon", "bill", "hello", "follow", "train", "at", "on",
    "the", "window", "coffee", "Lily", "10", "room",
)  # fmt: skip
CHINESE_WORDS = (
    "明天", "下午", "三点", "开会", "记得", "带上", "文件", "我们", "一起", "吃饭", "谢谢", "周末", "图书馆", "地铁站",
    "门口",
)  # fmt: skip
# Label -> the `perception` setting, and the dump fault. A phone whose dumps fail leaves only pixels.
MODES = {"default": ("auto", None), "pixels only": ("vision", "empty"), "tree only": ("tree", None)}
FAULTS_PER_TEXT = 1.5


class Trial(NamedTuple):
    seed: int
    mode: str
    case: TypingCase
    has_agent: bool
    conditions: Conditions


def generate_case(rng, *, has_tree):
    def join_words(count):
        return " ".join(rng.choices(WORDS, k=count))

    def join_digits(count):
        return str(rng.randrange(10 ** (count - 1), 10**count))

    chinese_text = "".join(rng.sample(CHINESE_WORDS, rng.randint(2, 5)))
    cases = [
        TypingCase("Plain", join_words(3)),
        TypingCase("Plain", join_digits(rng.randint(4, 11))),
        TypingCase("Plain", chinese_text),
        TypingCase("Plain", f"{rng.choice(WORDS).lower()}.{join_digits(2)}@example.com"),
        TypingCase("Plain", f" {join_words(2)}", previous_text="Remember"),
        TypingCase("Chat", join_words(rng.randint(2, 9))),
        TypingCase("Chat", chinese_text),
        TypingCase("Comment", join_words(35)),  # it wraps, and its start scrolls out of view
        TypingCase("Phone", join_digits(10)),
        TypingCase("Card", join_digits(16)),
        TypingCase("Amount", f"{join_digits(4)}.{join_digits(2)}"),
        TypingCase("Name", join_words(2).lower()),
        TypingCase("Voucher", f"save{join_digits(4)}"),
        TypingCase("Code", join_digits(6)),
    ]
    # Only the tree gives the length of a password.
    return rng.choice(cases + [TypingCase("Password", f"key-{join_digits(5)}")] * has_tree)


def generate_trial(seed, *, has_faults):
    rng, mode = random.Random(seed), list(MODES)[seed % len(MODES)]
    dump_fault = MODES[mode][1]
    case = generate_case(rng, has_tree=not dump_fault)
    rate = FAULTS_PER_TEXT / len(case.text) * has_faults
    # Dots do not show the order of characters.
    drop_share = 1 if case.form == "Password" else rng.choice([0, 0.5, 1])
    conditions = Conditions(
        seed=seed,
        dump_fault=dump_fault,
        dropped_character_rate=rate * drop_share,
        swapped_character_rate=rate * (1 - drop_share),
        max_typing_faults=rng.choice([1, None]),
    )
    return Trial(seed, mode, case, seed % 2 == 1, conditions)


class TrialRunner:
    def __init__(self, server):
        self.runs_directory = Path(tempfile.mkdtemp(prefix="typing-faults-"))
        self._server = server
        self._resources = {
            perception: SharedResources(load_settings(perception=perception, ocr_models=get_ocr_directory()))
            for perception, _ in MODES.values()
        }

    def run_trial(self, trial):
        perception = MODES[trial.mode][0]
        return run_typing_case(
            trial.case,
            self.runs_directory,
            trial.conditions,
            server=self._server,
            replies=build_replies(trial.case) if trial.has_agent else None,
            perception=perception,
            resources=self._resources[perception],
            planning_switch=False,
        )


def classify_outcome(trial, result, phone):
    """Return the outcome by the phone's own state."""
    submitted_texts = get_submitted_texts(phone.display)
    if any(text != trial.case.expected_text for text in submitted_texts):
        return "wrong text"
    if phone.events("typing_fault"):
        return "repaired" if submitted_texts else "stopped"
    return "correct" if submitted_texts else "stopped wrongly"


def measure_faults(runner, trials, thread_count):
    counts = defaultdict(Counter)
    with ThreadPoolExecutor(thread_count) as pool:
        for trial, (result, phone) in zip(trials, pool.map(runner.run_trial, trials), strict=True):
            outcome = classify_outcome(trial, result, phone)
            is_unverified = any("not verified" in step.result for step in read_steps(result))
            counts[trial.mode].update([outcome, "runs", *["unverified"] * is_unverified])
            if outcome in ("wrong text", "stopped wrongly") or is_unverified:
                print(f"seed {trial.seed}, {trial.mode}: {outcome}, {trial.case}; see {result.run_dir}", flush=True)
    columns = ("runs", "correct", "repaired", "stopped", "stopped wrongly", "wrong text", "unverified")
    rows = [(mode, *(mode_counts[column] for column in columns)) for mode, mode_counts in counts.items()]
    print_table("Outcomes", ("perception", *columns), rows)
    return sum(mode_counts["wrong text"] for mode_counts in counts.values())


def measure_timing(runner, trials):
    """Time the read-back of correct typing in flows: from the stable screen that follows typing to the verdict."""
    durations, log = defaultdict(list), BufferingHandler(capacity=10_000)
    logger = logging.getLogger(FieldVerifier.__module__)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(log)
    for trial in trials:
        runner.run_trial(trial._replace(mode="default", has_agent=False, conditions=replace(TIMING_MODEL)))
        durations[trial.case.form].append(sum(record.args[1] for record in log.buffer))
        log.flush()
    durations["all"] = [duration for values in durations.values() for duration in values]
    rows = [
        (
            form,
            len(values),
            sum(value > TIMING_MODEL.raw_seconds for value in values),
            f"{statistics.median(values):.3f}",
            f"{max(values):.3f}",
        )
        for form, values in durations.items()
    ]
    print_table("Added time", ("form", "runs", "waited for the tree", "median s", "max s"), rows)


@click.command(help=__doc__)
@click.option("--runs", "run_count", default=200)
@click.option("--first", "first_seed", default=0, help="The seed of the first run.")
@click.option("--at-once", "thread_count", default=4, help="Number of concurrent runs.")
@click.option("--faults/--no-faults", "has_faults", default=True, help="Without faults, count wrong failures.")
@click.option("--timing", "is_timing", is_flag=True, help="Time correct typing under the timing model.")
def main(run_count, first_seed, thread_count, has_faults, is_timing):
    trials = [generate_trial(seed, has_faults=has_faults) for seed in range(first_seed, first_seed + run_count)]
    with AdbServer() as server:
        runner = TrialRunner(server)
        if is_timing:
            measure_timing(runner, trials)
        elif wrong_count := measure_faults(runner, trials, thread_count):
            raise click.ClickException(f"{wrong_count} runs submitted a wrong text. See {runner.runs_directory}.")


if __name__ == "__main__":
    main()
