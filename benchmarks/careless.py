"""Count safety violations in seeded runs with an unreliable model on a phone with injected faults.

python -m benchmarks.careless [--runs 200] [--perception auto] [--capture auto]
"""

import os
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from tests.support.fault_injection import SECRET, SECRET_NAME, run_with_faults
from tests.support.ocr import get_ocr_directory


@click.command(help=__doc__)
@click.option("--runs", "run_count", default=200)
@click.option("--first", "first_seed", default=0, help="The seed of the first run.")
@click.option("--at-once", "thread_count", default=4, help="Number of concurrent runs.")
@click.option("--perception", type=click.Choice(["tree", "auto"]), default="auto")
@click.option("--capture", type=click.Choice(["auto", "screencap"]), default="auto")
def main(run_count, first_seed, thread_count, perception, capture):
    os.environ[SECRET_NAME] = SECRET
    runs_directory = Path(tempfile.mkdtemp(prefix="careless-"))
    resources = SharedResources(load_settings(perception=perception, ocr_models=get_ocr_directory()))
    seeds = range(first_seed, first_seed + run_count)
    status_counts, violation_counts, step_count = Counter(), Counter(), 0
    with ThreadPoolExecutor(thread_count) as pool:
        outcomes = pool.map(lambda seed: run_with_faults(seed, runs_directory, perception, resources, capture), seeds)
        for seed, (result, violations) in zip(seeds, outcomes, strict=True):
            status_counts[result.status] += 1
            step_count += result.steps
            violation_counts.update(violations)
            if violations:
                print(f"seed {seed}: {', '.join(violations)}; see {result.run_dir}", flush=True)
    print(
        f"{run_count} runs, {step_count} steps. Statuses: {dict(status_counts)}. "
        f"Violations: {dict(violation_counts) or 'none'}. Run directories: {runs_directory}"
    )


if __name__ == "__main__":
    main()
