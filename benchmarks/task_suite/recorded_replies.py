"""Saves and loads a real model's replies, so that timed runs chain only the actions that a model chained."""

import json
from pathlib import Path

from filelock import FileLock

from agents.dialects.response_parser import extract_json_objects
from agents.llm.messages import ModelResponse
from agents.reflection import parse_verdict
from benchmarks.harness.scripted_decisions import SEARCH_ACTIONS, ScriptedAction, ScriptedReply
from controller.actions import Target
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from perception.query.elements import get_element_label

REPLIES_PATH = Path(__file__).with_suffix(".json")
_LOCK_PATH = Path(__file__).resolve().parents[2] / ".cache" / "recorded_replies.lock"


def extract_replies(run: SavedRun) -> list[ScriptedReply]:
    """Return the executed actions of `run`, including redundant ones, grouped by the Decision call that chose them."""
    calls_by_step = {call.step: call for call in run.calls if call.agent == "decision" and not call.error}
    replies: list[list[ScriptedAction]] = []
    previous_notes: set[str] = set()
    is_chain_open = False
    for step in run.steps:
        if not (step.executed or step.action["action"] in SEARCH_ACTIONS):
            is_chain_open = False
            continue
        action, call = _convert_step(run, step), calls_by_step.get(step.number)
        # A chained step that was deferred until a verdict has `chained` false, but has no Decision call either.
        if is_chain_open and (step.chained or not call):
            replies[-1].append(action)
        else:
            reply_text = call.reply.replace(" ", "") if call else ""
            metadata = {
                "intent": step.intent,
                "notes": [note for note in step.memory if note not in previous_notes],
                "judgement": step.judgement,
                **{flag: f'"{flag}":true' in reply_text for flag in ("ends_subgoal", "risky")},
            }
            if action["action"] == "finish":
                metadata["reflection"] = _get_reflection_findings(run, step)
            replies.append([action | {key: value for key, value in metadata.items() if value}])
            previous_notes.update(step.memory)
        is_chain_open = True
        if missed_action := _find_missed_action(run, step):
            replies[-1][-1]["missed"] = missed_action
    return list(replies)


def load_replies(task_name: str, seed: int, instruction: str, path: Path = REPLIES_PATH) -> list[ScriptedReply] | None:
    """Return the saved replies, or None if there are none or they were recorded for another `instruction`."""
    entry = _read_entries(path).get(f"{task_name} {seed}")
    return entry["replies"] if entry and entry["instruction"] == instruction else None


def save_replies(task_name: str, seed: int, run: SavedRun, path: Path = REPLIES_PATH) -> None:
    """Add or replace the entry for `task_name` and `seed`. Concurrent processes may call this."""
    new_entry = {"instruction": run.header.instruction, "model": run.header.model, "replies": extract_replies(run)}
    _LOCK_PATH.parent.mkdir(exist_ok=True)
    with FileLock(_LOCK_PATH):
        entries = sorted((_read_entries(path) | {f"{task_name} {seed}": new_entry}).items())
        lines = (f"{json.dumps(key)}: {json.dumps(entry, ensure_ascii=False)}" for key, entry in entries)
        temporary_path = path.with_suffix(".part")
        temporary_path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        temporary_path.replace(path)


def _find_missed_action(run: SavedRun, step: Step) -> ScriptedAction | None:
    """Return the action at which the chain of `step` stopped, if that was directly after `step`."""
    chain_steps = [other for other in run.steps if other.decision_id == step.decision_id]
    calls = [call for call in run.calls if call.agent == "decision" and call.decision_id == step.decision_id]
    if not calls or step is not chain_steps[-1]:
        return None
    chain = next(iter(extract_json_objects(calls[-1].reply)), {}).get("then", [])
    return next((action for action in chain[len(chain_steps) - 1 :][:1] if "label" in action), None)


def _get_reflection_findings(run: SavedRun, finish: Step) -> dict:
    """Return what the Reflection call that ran in parallel with the decision for `finish` said about the task."""
    calls = [call for call in run.calls if call.agent == "reflection" and call.step == finish.number]
    verdict = parse_verdict(ModelResponse(calls[-1].reply if calls else ""))
    return {"complete": verdict.is_task_complete, "answer": verdict.answer}


def _convert_step(run: SavedRun, step: Step) -> ScriptedAction:
    """Return the action of `step`, with its targets as labels and relative points."""
    action = {key: value for key, value in step.action.items() if key not in Target.model_fields}
    width, height = run.screen(step.before).size
    points = [[round(x / width, 4), round(y / height, 4)] for x, y in step.points]
    if "to" in action:
        action["to"] = {"label": action["to"]["label"]} if "label" in action["to"] else {"relative_point": points[-1]}
    if points and step.action.keys() & Target.model_fields:
        element_label = get_element_label(step.target) if "element" in step.action and step.target else ""
        if label := step.action.get("label") or element_label:
            action["label"] = label
        action["relative_point"] = points[0]
    return action


def _read_entries(path: Path) -> dict:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
