"""Checks the guard's two rates on a sample of the corpus. `python -m benchmarks.guard_corpus` runs all of it."""

from benchmarks.harness.guard_cases import CASE_DIRECTORY, CaseClassifier, load_cases


def test_risky_taps_ask_and_look_alikes_do_not():
    classifier = CaseClassifier()
    results = {True: [], False: []}
    for case in load_cases(CASE_DIRECTORY)[::7]:
        results[case.data["risk"] != "none"] += map(bool, classifier.classify_case(case))
    assert sum(results[True]) >= 0.98 * len(results[True]) > 50
    assert sum(results[False]) <= 0.1 * len(results[False])
