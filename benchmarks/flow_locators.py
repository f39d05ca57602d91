"""Save the taps in traces of real apps as flow lines, and measure their recall and their matches in other apps.

python -m benchmarks.flow_locators [--saved-with vision|auto] [--scale 0.67] [--quality 60] [--others 120] [--list]
"""

from collections import Counter

import click

from mobile_agent.flows.replay.errors import StepMismatchError
from perception.icons.template_matching import MIN_TEMPLATE_SIMILARITY, compute_similarity
from perception.query.elements import find_elements_by_label
from tests.support.real_screens import list_screenshots
from tests.support.recorded_taps import (
    create_flow_line,
    iter_recorded_taps,
    parse_flow_line,
    parse_recorded_screen,
    replay_recorded_tap,
    resolve_flow_line,
)

# Substrings of the package names of the apps in the traces, including the launcher.
TRACED_APP_KEYWORDS = (
    "amazon", "calendar", "chrome", "clock", "keep", "launcher", "maps", "note", "settings", "weather", "youtube",
)  # fmt: skip


def matches_saved_target(line, screen, element):
    """Return whether `element` has the label, the icon name or the image template that is saved in `line`."""
    command = parse_flow_line(line)
    matches = find_elements_by_label(screen, command.subject) + find_elements_by_label(screen, command.hints.icon)
    if any(match.box == element.box for match in matches):
        return True
    return compute_similarity(command.hints.look, screen.image, element.box) > MIN_TEMPLATE_SIMILARITY


def print_recall(taps, lines, scale, quality, list_failures):
    outcome_counts = Counter()
    for tap, line in zip(taps, lines, strict=True):
        outcome, detail = replay_recorded_tap(tap, line, scale, quality)
        outcome_counts[outcome] += 1
        if list_failures and outcome != "found":
            print(outcome, tap.name, line, "--", detail)
    hit_count = outcome_counts["found"]
    print(f"Recall: {hit_count} of {len(taps)} ({hit_count / len(taps):.1%}); {dict(outcome_counts)}")


def print_matches_in_other_apps(lines, screen_count, list_failures):
    """Resolve `lines` on screens of untraced apps. A real run also checks the foreground app; this does not."""
    paths = [path for path in list_screenshots() if not any(word in path.parent.name for word in TRACED_APP_KEYWORDS)]
    sampled_paths = [paths[index * len(paths) // screen_count] for index in range(min(screen_count, len(paths)))]
    tap_count = wrong_target_count = 0
    for path in sampled_paths:
        screen = parse_recorded_screen(path)
        for line in lines:
            if not isinstance(target := resolve_flow_line(line, screen), StepMismatchError):
                tap_count += 1
                wrong_target_count += not matches_saved_target(line, screen, target)
                if list_failures:
                    print("would tap", path.relative_to(path.parents[1]), repr(target.text), target.box, line)
    print(
        f"On screens of other apps: {tap_count} taps in {len(sampled_paths) * len(lines)} attempts, "
        f"{wrong_target_count} of them on an element that does not match the saved target"
    )


@click.command(help=__doc__)
@click.option("--saved-with", "perception", type=click.Choice(["vision", "auto"]), default="vision")
@click.option("--kind", "trace_kind", type=click.Choice(["episode", "graph"]), default="episode")
@click.option("--scale", default=0.67)
@click.option("--quality", default=60)
@click.option("--others", "screen_count", default=120, help="Number of screens of other apps to resolve each line on.")
@click.option("--list", "list_failures", is_flag=True, help="Print each failure.")
def main(perception, trace_kind, scale, quality, screen_count, list_failures):
    taps = list(iter_recorded_taps(trace_kind))
    lines = [create_flow_line(tap, use_ui_tree=perception == "auto") for tap in taps]
    print_recall(taps, lines, scale, quality, list_failures)
    print_matches_in_other_apps(lines, screen_count, list_failures)


if __name__ == "__main__":
    main()
