"""Time small and large inputs through the CLI and the API: python -m benchmarks.large_inputs"""

import random
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks.harness.processes import PRODUCT_COMMAND, create_model_settings, run_product, time_command
from benchmarks.harness.synthetic_tips import generate_tips, write_tips
from benchmarks.harness.tables import print_table
from benchmarks.harness.timing import measure_seconds
from mobile_agent import Agent
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import list_screenshots
from tests.support.runs import FINISH

INSTRUCTION = "Show my notes"
REPLIES = [{"action": "open_app", "app": "Notes"}, FINISH]
REPEATED_FLOW_LINES = (
    "Tap Travel plans",
    "Get content of Travel plans as $plans",
    "Assert $plans",
    "Go back",
    "Assert Gift ideas",
)


class LargeTreeHandset(Handset):
    """A handset whose UI tree has 20,000 extra nodes, like that of a long web page."""

    def dump_ui_tree(self):
        nodes = (
            f'<node text="Row {row * 100 + column}" class="android.view.View" clickable="true" '
            f'bounds="[{column * 10},{200 + row * 10}][{column * 10 + 40},{240 + row * 10}]"/>'
            for row in range(200)
            for column in range(100)
        )
        prefix, closing_tag, suffix = super().dump_ui_tree().rpartition("</node>")
        return prefix + "".join(nodes) + closing_tag + suffix


def time_perceive_command(image_path: Path) -> list[float]:
    return [time_command([*PRODUCT_COMMAND, "perceive", "--ocr-models", get_ocr_directory(), image_path])]


def time_task(
    runs_directory: Path,
    create_handset: Callable[[], Handset] = Handset,
    instruction: str | Path = INSTRUCTION,
    **settings: Any,
) -> list[float]:
    """Return the seconds of the CLI command, of a second run of an `Agent` (models loaded), and of `report`."""
    with VirtualPhone(create_handset()) as phone, FakeModelServer(REPLIES) as server:
        process, run = run_product(phone, instruction, runs_directory, create_model_settings(server) | settings)
    assert run.result.ok, run.result.message
    with VirtualPhone(create_handset()) as phone, FakeModelServer([FINISH, *REPLIES]) as server:
        settings |= {"model": "stand-in", "base_url": server.openai_url, "ocr_models": get_ocr_directory()}
        with Agent(phone.connect(), runs_dir=runs_directory, **settings) as agent:
            agent.run("Load the models")
            api_seconds = measure_seconds(lambda: agent.run(instruction))
    return [process.seconds, api_seconds, time_command([*PRODUCT_COMMAND, "report", run.path])]


def write_4k_image(path: Path, screenshots: list[Path]) -> None:
    """Write a 3840x2160 image with four screenshots side by side."""
    image = Image.new("RGB", (3840, 2160))
    for index, screenshot in enumerate(screenshots):
        image.paste(Image.open(screenshot).resize((960, 2160)), (960 * index, 0))
    image.save(path)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        image_path, tips_path, flow_path = directory / "4k.png", directory / "tips" / "tips.md", directory / "flow.txt"
        screenshots = random.Random(0).sample(list_screenshots(), 4)
        write_4k_image(image_path, screenshots)
        tips_path.parent.mkdir()
        write_tips(tips_path, generate_tips("English", 140_000))
        megabytes = tips_path.stat().st_size / 1e6
        flow_path.write_text("\n".join(["open Notes", *islice(cycle(REPEATED_FLOW_LINES), 499)]), encoding="utf-8")
        durations_by_input = {
            "`perceive`, a phone's screenshot": time_perceive_command(screenshots[0]),
            "`perceive`, 4K": time_perceive_command(image_path),
            "A task of two steps": time_task(directory),
            "The same on a 4K screen": time_task(directory, lambda: Handset((2160, 3840))),
            "The same with a 20,000-node tree": time_task(directory, LargeTreeHandset),
            f"The same with {megabytes:.0f} MB of knowledge": time_task(directory, knowledge=[tips_path.parent]),
            "A flow of 500 steps, `--perception tree`": time_task(
                directory, lambda: Handset((540, 1170)), flow_path, perception="tree"
            ),
        }
    rows = [
        [label, *(f"{seconds:.1f}" for seconds in durations), *[""] * (3 - len(durations))]
        for label, durations in durations_by_input.items()
    ]
    headers = ["Input", "Command", "API, loaded", "`report`"]
    print_table("Seconds, with no delays in the phone or the model", headers, rows)


if __name__ == "__main__":
    main()
