"""Measure the accuracy and speed of screen change detection on the transitions of the recorded episodes.

python -m benchmarks.perception_compare
"""

import statistics
import time
from collections import Counter

from perception.diff import find_changed_regions
from perception.images import read_image
from tests.support.real_screens import iter_transitions


def main():
    total_counts, correct_counts, durations = Counter(), Counter(), []
    for before_path, after_path, is_unchanged in iter_transitions():
        images = read_image(before_path), read_image(after_path)
        start_time = time.perf_counter()
        is_change_detected = bool(find_changed_regions(*images))
        durations.append(time.perf_counter() - start_time)
        label = "unchanged" if is_unchanged else "changed"
        total_counts[label] += 1
        if is_change_detected == is_unchanged:
            print("misclassified:", before_path, after_path)
        else:
            correct_counts[label] += 1
    for label in ("unchanged", "changed"):
        print(f"{label} transitions classified as {label}: {correct_counts[label]} of {total_counts[label]}")
    print(f"median time: {statistics.median(durations) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
