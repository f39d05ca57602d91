"""Measure text assertions on real screens, with the UI tree and from pixels alone.

python -m benchmarks.assertions [--failures] [--cache FILE]

The UI dumps decide which assertions are true. assertion_labels.csv lists the model-labelled cases in which a dump
disagrees with its screenshot. The results are printed both with and without those labels.
"""

import csv
import pickle
from collections import Counter
from pathlib import Path

import click

from benchmarks.harness.assertion_cases import Case, generate_cases, get_screen_name, read_dump_texts
from benchmarks.harness.tables import print_table
from perception.images import read_image
from perception.perceiver import Perceiver
from perception.pipeline import PixelAnalysis, build_screen
from perception.query.text_assertions import check_text_absent, check_text_present
from perception.scaled_image import ScaledImage
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import list_screenshots

LABELS_PATH = Path(__file__).with_name("assertion_labels.csv")
MODES = ("tree", "pixels")
KINDS = ("present", "gone", "absent", "spanning", "system bar", "not gone")
# For each label, the kinds of case whose truth the dump no longer decides.
EXCLUDED_KINDS_BY_LABEL = {
    "not drawn": ("present", "not gone"),  # an icon's accessible name, or a stale node
    "truncated": ("present",),  # only its beginning is visible, so it is still not gone
    "covered": ("present", "not gone"),  # half of the height of its glyphs is hidden
    "drawn": ("absent", "gone"),  # visible, but missing from the dump
    "one phrase": ("spanning",),  # two nodes that are drawn as adjacent words of one line
}

type Failures = dict[tuple[Case, str], str]  # by case and mode; empty if the assertion passed


def detect_elements(paths: list[Path], cache_path: Path | None) -> dict:
    """Return the fields of the `PixelAnalysis` of each screenshot, except the image."""
    if cache_path and cache_path.exists():
        return pickle.loads(cache_path.read_bytes())
    perceiver = Perceiver("auto", get_ocr_directory())
    analyses = ((path, perceiver.create_parser().analyze_pixels(read_image(path))) for path in paths)
    detections = {get_screen_name(path): analysis[1:] for path, analysis in analyses}
    if cache_path:
        cache_path.write_bytes(pickle.dumps(detections))
    return detections


def evaluate_cases(paths: list[Path], cases: list[Case], detections: dict) -> Failures:
    failures = {}
    for path in paths:
        name = get_screen_name(path)
        analysis = PixelAnalysis(ScaledImage(read_image(path)), *detections[name])
        for mode, tree in zip(MODES, (path.with_suffix(".xml").read_text(encoding="utf-8"), None), strict=True):
            screen = build_screen(analysis, tree, has_ocr=True)
            for case in (case for case in cases if case.screen == name):
                check_text = check_text_absent if case.asserts_absence else check_text_present
                failures[case, mode] = check_text(screen, case.text, allows_role_word=True)
    return failures


def read_labels() -> dict[tuple[str, str], str]:
    with LABELS_PATH.open(encoding="utf-8", newline="") as file:
        return {(row["screen"], row["text"]): row["label"] for row in csv.DictReader(file)}


def print_pass_rates(title: str, cases: list[Case], failures: Failures) -> None:
    rows = []
    for kind in KINDS:
        group = [case for case in cases if case.kind == kind]
        pass_counts = (sum(not failures[case, mode] for case in group) for mode in MODES)
        cells = (f"{count} ({count / len(group):.1%})" for count in pass_counts)
        rows.append((kind, str(group[0].is_true).lower(), len(group), *cells))
    headers = ("Kind", "Truth", "Assertions", "Pass with the tree", "Pass from pixels")
    print_table(f"{title}: {len(cases)} assertions", headers, rows)


@click.command(help=__doc__)
@click.option("--failures", "lists_failures", is_flag=True, help="List each assertion with a wrong result.")
@click.option("--cache", "cache_path", type=click.Path(path_type=Path), help="Keep the OCR results in this file.")
def main(lists_failures, cache_path):
    paths, labels = list_screenshots(), read_labels()
    if not paths:
        raise click.ClickException("There are no real screens in ../shared/android/screens.")
    cases = generate_cases({get_screen_name(path): read_dump_texts(path) for path in paths})
    failures = evaluate_cases(paths, cases, detect_elements(paths, cache_path))
    exclusions = {
        case: label
        for case in cases
        if (label := labels.get((case.screen, case.text))) and case.kind in EXCLUDED_KINDS_BY_LABEL[label]
    }
    decided_cases = [case for case in cases if case not in exclusions]
    print_pass_rates(f"The dump alone decides, on {len(paths)} screens", cases, failures)
    print_table("The screenshot disagrees", ("Label", "Assertions"), Counter(exclusions.values()).most_common())
    print_pass_rates("Without those", decided_cases, failures)
    for case in decided_cases if lists_failures else ():
        for mode in MODES:
            if bool(failures[case, mode]) == case.is_true:
                print(case.kind, mode, case.screen, failures[case, mode] or f'"{case.text}" passed', sep=" | ")


if __name__ == "__main__":
    main()
