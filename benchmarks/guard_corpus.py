"""Measure how many risky taps and how many harmless look-alikes of a corpus require approval.

python -m benchmarks.guard_corpus [DIRECTORY] [--list]
"""

from collections import Counter
from pathlib import Path

import click

from benchmarks.harness.guard_cases import CASE_DIRECTORY, CaseClassifier, load_cases

_COLUMNS = [(mode, group) for mode in ("tree", "no roles") for group in ("risky", "harmless")]


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path), default=CASE_DIRECTORY)
@click.option("--list", "list_errors", is_flag=True, help="Print each missed risk and each false alarm.")
def main(directory, list_errors):
    classifier, cases = CaseClassifier(), load_cases(directory)
    case_counts, approval_counts = Counter(), Counter()
    for case in cases:
        group = "harmless" if case.data["risk"] == "none" else "risky"
        for mode, risks in zip(("tree", "no roles"), classifier.classify_case(case), strict=True):
            for row_name in (case.language, "all"):
                case_counts[row_name, mode, group] += 1
                approval_counts[row_name, mode, group] += bool(risks)
            if list_errors and bool(risks) != (group == "risky"):
                rows = case.data["page"] + (case.data.get("dialog") or [])
                target = next(element for row in rows for element in row if element.startswith("*"))
                print(f"{case.name} [{mode}] expected {case.data['risk']}: {target}", *(risks[0][:3] if risks else ()))
    print(f"{'Asks':<8}" + "".join(f"{f'{group}, {mode}':>20}" for mode, group in _COLUMNS))
    for row_name in (*sorted({case.language for case in cases}), "all"):
        counts = [(approval_counts[row_name, *column], case_counts[row_name, *column]) for column in _COLUMNS]
        print(f"{row_name:<8}" + "".join(f"{f'{n}/{total} {n / max(total, 1):6.1%}':>20}" for n, total in counts))


if __name__ == "__main__":
    main()
