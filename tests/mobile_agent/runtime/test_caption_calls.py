"""Tests that a caption request is counted, recorded and redacted by the run that made it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from mobile_agent.records.run_directory import read_run
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from perception.perceiver import Perceiver
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import run_task_on_phone, start_small_phone
from tests.support.screenshot_builder import ScreenshotBuilder, get_icons

FLOW = "Open Shop\nTap Desk lamp"


def run_flow(server, runs_directory, **options):
    with start_small_phone() as phone:
        settings = {"caption_model": "captioner", "base_url": server.openai_url, "perception": "auto"}
        return run_task_on_phone(phone, FLOW, runs_directory, **settings | options)


def test_runs_that_share_a_perceiver_count_record_and_redact_their_own_calls(tmp_path, monkeypatch):
    monkeypatch.setenv("PIN", "zebra7421")
    resources = SharedResources(load_settings(ocr_models=get_ocr_directory()))
    resources.perceiver.load_models()
    with FakeModelServer(caption=["1: zebra7421"], usage=(70, 9)) as server, ThreadPoolExecutor() as pool:
        futures = {
            name: pool.submit(
                run_flow, server, tmp_path / name, resources=resources, caption_model=name, secrets=secrets
            )
            for name, secrets in (("private", ["PIN"]), ("public", []))
        }
        results = {name: future.result() for name, future in futures.items()}
    for name, expected_reply in (("private", "1: $PIN"), ("public", "1: zebra7421")):
        result, calls = results[name], read_run(results[name].run_dir).calls
        assert result.ok, result.message
        assert {(call.agent, call.model, call.reply) for call in calls} == {("caption", name, expected_reply)}
        assert (result.model_calls, result.input_tokens) == (len(calls), 70 * len(calls))
        assert (result.run_dir / calls[0].images[0]).read_bytes() in [request.images[0] for request in server.log]


def test_caption_tokens_count_against_max_tokens(tmp_path):
    with FakeModelServer(usage=(5000, 9)) as server:
        result = run_flow(server, tmp_path, max_tokens=1000)
    assert result.status == "limit" and "--max-tokens" in result.message


def test_icon_under_a_secret_mask_is_not_sent_to_the_caption_model():
    builder, prompts = ScreenshotBuilder(), []
    secret_box = builder.draw_rectangle((200, 300, 260, 360), "#2a9d5c", radius=14)
    builder.draw_rectangle((200, 500, 260, 560), "#9d2a5c", radius=14)

    def mask_secret(screen):
        image = screen.image.copy()
        secret_box.crop(image)[:] = 128
        return replace(screen, image=image)

    perceiver = Perceiver("auto", get_ocr_directory()).with_caption_model(
        lambda _, text: prompts.append(text) or "1: tile"
    )
    screen = perceiver.create_parser().parse_screen(builder.image, mask=mask_secret)
    assert [icon.text for icon in get_icons(screen)] == ["", "tile"]
    assert len(prompts) == 1 and "There are 1." in prompts[0]
