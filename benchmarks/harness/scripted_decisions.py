"""Replays fixed Decision replies in order, and resumes correctly after a rejected action or an interrupted chain."""

import re
from collections.abc import Sequence
from typing import Any

from tests.support.fake_model_server import Request

# An action in the json dialect, with its target as a label. The extra key "relative_point" holds the target's position
# as fractions of the screen size; it is used if the label does not match exactly one element. "missed" holds a
# further action that the model chained to this one, and whose target did not appear.
type ScriptedAction = dict[str, Any]
# An action, followed by the actions that are chained to it.
type ScriptedReply = Sequence[ScriptedAction]

# The failure of a search is a result (the entry does not exist), so the script advances. Other actions are retried.
SEARCH_ACTIONS = ("scroll_to", "open_app")
_FIRST_ACTION_KEYS = ("intent", "notes", "ends_subgoal", "risky", "judgement", "relative_point", "reflection", "missed")
_HISTORY_LINE_PATTERN = re.compile(r"^(\d+)\. (\w+)(.*)$", re.MULTILINE)
_HISTORY_END = re.compile(r"^(?:App: |Actions to judge:)", re.MULTILINE)
_SCREEN_SIZE_PATTERN = re.compile(r"^Screen size: (\d+)x(\d+)$", re.MULTILINE)


def split_chains(replies: Sequence[ScriptedReply]) -> list[ScriptedReply]:
    """Return the same actions, with one action in each reply."""
    return [[{key: value for key, value in action.items() if key != "missed"}] for reply in replies for action in reply]


class DecisionScript:
    """The Decision handler of a `FakeModelServer`, for one run. The prompt's step history selects the next action."""

    def __init__(self, replies: Sequence[ScriptedReply]) -> None:
        # For each action: that action and the remainder of its chain.
        self._chain_suffixes = [reply[start:] for reply in replies for start in range(len(reply))]
        self._rejected_steps: set[int] = set()

    def __call__(self, request: Request) -> ScriptedAction:
        index = self._count_completed_steps(request)
        if index >= len(self._chain_suffixes):
            return {"action": "finish", "status": "failure", "answer": "The script has no more actions."}
        first_action, *chained_actions = self._chain_suffixes[index]
        reply = {"intent": "Do the next step", **_resolve_target(first_action, request)}
        # A wrong guess costs the time that the chain waits for its target.
        if missed_action := self._chain_suffixes[index][-1].get("missed"):
            chained_actions.append(missed_action)
        if chained_actions:
            reply["then"] = [
                {key: value for key, value in action.items() if key not in _FIRST_ACTION_KEYS}
                for action in chained_actions
            ]
        return reply

    def evaluate_actions(self, request: Request) -> dict[str, Any]:
        """The Reflection handler. It finds the task complete if the next action is a successful finish.

        A recorded finish holds the findings of the real Reflection call that ran beside it, under the key "reflection".
        """
        index = self._count_completed_steps(request)
        action = self._chain_suffixes[index][0] if index < len(self._chain_suffixes) else {}
        is_complete = action.get("action") == "finish" and action.get("status") == "success"
        findings = action.get("reflection", {"complete": is_complete, "answer": action.get("answer", "")})
        return {"outcome": "correct", "reason": "as intended", **findings}

    def _count_completed_steps(self, request: Request) -> int:
        history = _HISTORY_LINE_PATTERN.findall(_HISTORY_END.split(request.user.partition("Latest steps:\n")[2])[0])
        self._rejected_steps |= {
            int(number) for number, name, detail in history if '-> "not done' in detail and name not in SEARCH_ACTIONS
        }
        return (int(history[-1][0]) if history else 0) - len(self._rejected_steps)


def _resolve_target(action: ScriptedAction, request: Request) -> ScriptedAction:
    """Replace the label with what a model gives for a reply's first target: an element number, or else a point."""
    action = {key: _resolve_target(value, request) if key == "to" else value for key, value in action.items()}
    action.pop("reflection", None)
    action.pop("missed", None)
    relative_point, label = action.pop("relative_point", None), action.get("label")
    matches = [element for element in request.elements if label and label in (element.text, element.description)]
    size = _SCREEN_SIZE_PATTERN.search(request.user)
    if len(matches) == 1:
        target = {"element": matches[0].number}
    elif relative_point and size:
        target = {"point": [round(relative_point[0] * int(size[1])), round(relative_point[1] * int(size[2]))]}
    else:
        return action
    return {key: value for key, value in action.items() if key != "label"} | target
