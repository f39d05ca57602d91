"""Creates synthetic run directories without a device."""

import io
from pathlib import Path

import numpy as np
import PIL.Image

from mobile_agent.records.models import ModelCall, Repair, Result, RunMetadata, ScreenRecord, Step
from mobile_agent.records.run_directory import FORMAT_VERSION, RunDirectory, SavedRun
from perception.screen import Box, Element


def encode_jpeg(image, quality=88):
    image.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def create_noise_image(seed, size=(54, 117)):
    return PIL.Image.fromarray(np.random.default_rng(seed).integers(0, 255, (size[1], size[0], 3), np.uint8))


def create_saved_run(
    runs_dir,
    step_count,
    *,
    text="text",
    create_image=create_noise_image,
    element_count=2,
    prompt="",
    wrong_page_steps=(),
    status="success",
):
    """Write an agent run with two model calls per step, and return its directory.

    `text` fills every field that a screen, a model or a user controls. `create_image` receives the screen's number.
    If `status` is None, the run has no result.
    """
    directory = RunDirectory(runs_dir)
    metadata = {"instruction": text, "device": text, "model": text, "variables": {text: text}, "expect": (text,)}
    directory.write_file("run.json", RunMetadata(format=FORMAT_VERSION, started=0, **metadata))
    boxes = [Box(10, 10 + 40 * row, 40, 30 + 40 * row) for row in range(element_count)]
    elements = tuple(Element(number, "text", text, box, box.center) for number, box in enumerate(boxes, 1))
    for step_number in range(1, step_count + 2):
        screen_name, image = f"{step_number:04}", create_image(step_number)
        screen = ScreenRecord(size=image.size, app=text, title=text, elements=elements)
        directory.write_file(f"screens/{screen_name}.jpg", encode_jpeg(image))
        directory.write_file(f"screens/{screen_name}.json", screen)
        if step_number > step_count:
            break
        step = Step(
            **dict.fromkeys(("intent", "progress", "summary", "reason", "result", "approved"), text),
            **dict.fromkeys(("plan", "memory", "tips"), (text,)),
            by="agent",
            number=step_number,
            action={"action": "tap", "label": text},
            target=elements[0],
            points=(elements[0].point,),
            before=screen_name,
            after=f"{step_number + 1:04}",
            outcome="wrong_page" if step_number in wrong_page_steps else "correct",
            started=3 * step_number - 1,
            timings={"think": 1.9, "gate": 0.1, "act": 0.25, "settle": 0.75},
        )
        directory.append_record("steps.jsonl", step)
        for agent, reduction_factor in (("decision", 2), ("reflection", 3)):
            image_path = f"calls/{screen_name}-{agent}.jpg"
            directory.write_file(image_path, encode_jpeg(image.reduce(reduction_factor), 80))
            call = ModelCall(
                **dict.fromkeys(("model", "reply"), text),
                step=step_number + (agent == "reflection"),
                agent=agent,
                prompt=f"{agent} of step {step_number}: {prompt or text}",
                images=(image_path,),
                error="",
                input_tokens=1000,
                output_tokens=50,
                started=3 * (step_number - (agent == "decision")),
                seconds=1.8,
            )
            directory.append_record("calls.jsonl", call)
    if status:
        text_fields = {"answer" if status == "success" else "message": text}
        result = Result(status=status, **text_fields, seconds=3 * step_count + 2, final_screen=screen_name)
        directory.write_file("result.json", result)
    return directory.path


def create_step(number=1, action=None, **fields):
    """Return a `Step`. Its summary is meaningless, because no report may depend on it."""
    defaults = {"by": "agent", "summary": "unused", "before": f"{number:04}", "started": number}
    return Step(number=number, action=action or {"action": "tap", "element": 1}, **defaults | fields)


def create_model_call(step, agent="decision", **fields):
    defaults = dict.fromkeys(("model", "prompt", "reply", "error"), "") | {"started": step, "seconds": 0.5}
    return ModelCall(step=step, agent=agent, images=(), input_tokens=0, output_tokens=0, **defaults | fields)


def create_in_memory_run(steps=(), calls=(), result=None):
    metadata = RunMetadata(format=FORMAT_VERSION, instruction="text", started=0, device="demo")
    return SavedRun(Path(), metadata, tuple(steps), tuple(calls), result)


def create_flow_run(runs_dir, *, text="text", size=(54, 117)):
    """Write a batch task's flow that has a repair, a partly executed step, a value and a traceback, and then fails."""
    directory = RunDirectory(runs_dir)
    lines = [f"Open {text}", f"Tap {text}", f"Type {text}", "# A comment", f"Assert {text}", *["Press back"] * 40]
    metadata = {"instruction": "\n".join(lines), "device": "demo", "task_name": f"Task {text}"}
    directory.write_file("run.json", RunMetadata(format=FORMAT_VERSION, started=0, **metadata))
    steps = [
        create_step(1, {"action": "open_app", "app": text}, by="flow", line=1, after="0002"),
        create_step(2, line=2, after="0003"),
        create_step(3, {"action": "type", "text": text}, by="flow", line=3, executed=False, partial=True),
        create_step(4, {"action": "stop"}, by="flow", line=5, intent=lines[4], executed=False, reason="It is absent."),
    ]
    box = Box(5, 10, 45, 40)
    for step in steps:
        element = Element(1, "text", f"Screen {step.number} {text}", box, box.center)
        screen = ScreenRecord(size=size, app="app", title=f"Screen {step.number}", elements=(element,))
        directory.write_file(f"screens/{step.before}.jpg", encode_jpeg(create_noise_image(step.number, size)))
        directory.write_file(f"screens/{step.before}.json", screen)
        directory.append_record("steps.jsonl", step)
    result = Result(
        status="failed_check",
        message=f"The flow stopped: {text}",
        failed_line=5,
        values={text: text},
        repairs=(Repair(line=2, text=lines[1], reason=text, first_step=2, last_step=2),),
        steps=4,
        actions_executed=3,
        seconds=5,
        final_screen="0004",
    )
    directory.write_file("result.json", result)
    directory.write_file("traceback.txt", f"Traceback: {text}\n".encode() * 100)
    return directory.path
