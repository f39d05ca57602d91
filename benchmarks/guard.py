"""Count the labeled elements on real screens for which a tap would require approval.

python -m benchmarks.guard [--perception tree|vision|auto] [--list]
"""

from collections import Counter

import click

from controller.actions import Tap
from controller.android.platform_defaults import is_launcher_package
from controller.device import DeviceState
from mobile_agent.safety.risk_classifier import classify_risks
from perception.images import read_image
from perception.perceiver import Perceiver
from perception.query.elements import get_element_label
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import ANDROID_DATA_DIRECTORY, SCREENS_DIRECTORY


@click.command(help=__doc__)
@click.option("--perception", type=click.Choice(["tree", "vision", "auto"]), default="auto")
@click.option("--list", "list_targets", is_flag=True, help="Print each target that would require approval.")
def main(perception, list_targets):
    parser = Perceiver(perception, get_ocr_directory()).create_parser()
    target_count, risk_counts = 0, Counter()
    for tree_path in sorted(SCREENS_DIRECTORY.glob("*/*.xml")):
        image_path = next(path for path in tree_path.parent.glob(f"{tree_path.stem}.*") if path != tree_path)
        screen = parser.parse_screen(read_image(image_path), tree_path.read_text(encoding="utf-8"))
        package = tree_path.parent.name
        state, is_launcher = DeviceState(app=package), is_launcher_package(package)
        for element in filter(get_element_label, screen.elements):
            target_count += 1
            if risks := classify_risks(Tap(point=element.point), screen, state, is_launcher=is_launcher):
                risk_counts[risks[0].kind] += 1
                if list_targets:
                    label = get_element_label(element)[:40]
                    print(image_path.relative_to(ANDROID_DATA_DIRECTORY), repr(label), *risks[0][:3])
    print(
        f"{risk_counts.total()} of {target_count} labeled targets would require approval "
        f"({risk_counts.total() / target_count:.2%}): {dict(risk_counts)}"
    )
    other_count = risk_counts.total() - risk_counts["call"]
    print(f"{other_count} ({other_count / target_count:.2%}) would if the instruction asked for a call")


if __name__ == "__main__":
    main()
