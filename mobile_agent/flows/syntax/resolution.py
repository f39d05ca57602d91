"""Decides what a step means where its words allow several meanings: an app or an element, a command or a goal."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from mobile_agent.flows.syntax.commands import APP_STATE_VERBS, BLOCK_VERBS, Command
from mobile_agent.flows.syntax.parser import FlowLine, parse_step_text
from mobile_agent.variables import expand_variables, find_variable_names
from perception.query.role_words import split_role_word

_CONTROL_ROLES = ("text_field", "toggle", "slider")
_APP_VERBS = ("open", "open_app", "close_app", *APP_STATE_VERBS)
_APP_WORD_PATTERN = re.compile(r"(?:the )?(.+?)(?: app| application| ?应用| ?app)", re.IGNORECASE)
# A text of an app starts with a capital letter, so "Verify cart has 2 items" is a statement about the screen.
_SENTENCE_PATTERN = re.compile(
    r"^[a-z].*\b(?:is|are|has|have|was|were|shows?|contains?|works?|match(?:es)?|loads?|opens?)\b|是否|正[确常]|一致"
)


def resolve_command(
    line: FlowLine,
    is_app: Callable[[str], bool],
    variables: Mapping[str, str],
    custom_action_names: Collection[str],
    *,
    can_delegate: bool,
) -> Command:
    """Return the command of `line` with its meaning resolved, or a goal if code cannot run it.

    `can_delegate` means that the agents handle a name that `is_app` does not know.
    """
    command = line.command
    goal = Command("goal", line.text, variable=command.variable if command.verb == "call" else "")
    if command.verb == "compare":
        return command
    if command.verb == "call":
        # "Call Mum" is a task, unless a custom action has that name.
        is_function = command.subject in custom_action_names or command.arguments or "_" in command.subject
        return command if is_function else goal
    if command.verb == "install_app":
        name = expand_variables(command.subject, variables)
        return command if name.lower().endswith((".apk", "}")) else goal
    if command.is_quoted and not command.subject and not _identifies_unlabeled_target(command):
        return goal
    if command.is_description and command.verb == "scroll_to":
        return goal
    if command.verb not in _APP_VERBS or (command.verb != "open" and command.is_quoted):
        return command
    app_match = _APP_WORD_PATTERN.fullmatch(command.subject)
    for name in (command.subject, *(app_match.groups() if app_match else ())):
        if is_app(name):
            verb = "open_app" if command.verb == "open" else command.verb
            return replace(command, verb=verb, subject=name, is_quoted=True)
    if command.verb == "open":
        return goal if command.is_compound else command
    # Only a launcher search could resolve the name, and it would leave the page that the agents need.
    may_be_app = command.verb != "close_app" and not (can_delegate or command.is_description)
    return command if may_be_app or "$" in command.subject else goal


def delimit_variables(line: FlowLine, defined_names: Collection[str]) -> FlowLine:
    """Parse an undefined `$房间的开关` as `${房间}的开关`, by its longest defined prefix."""
    text = line.text
    for name in re.findall(r"\$\{([^\W\x00-\x7f]\w*)\}", " ".join(line.command.templates)):
        if name not in defined_names and (prefixes := find_variable_names(f"${name}", defined_names)):
            text = text.replace(f"${name}", f"${{{prefixes[0]}}}{name.removeprefix(prefixes[0])}")
    if text == line.text:
        return line
    command = parse_step_text(text)
    changes_structure = command.verb != line.command.verb and {command.verb, line.command.verb} & {"run", *BLOCK_VERBS}
    return line if changes_structure else replace(line, command=command)


def is_statement_for_model(command: Command) -> bool:
    """Return whether `command` is worded like "Verify the order was placed", whose words are not on the screen."""
    if not command.is_tentative or command.operator:
        return False
    target = split_role_word(command.subject)
    is_named = target is not None and (bool(target.role) or not target.label[0].islower())
    return bool(_SENTENCE_PATTERN.search(command.subject)) or (command.has_descriptive_subject and not is_named)


def _identifies_unlabeled_target(command: Command) -> bool:
    """Return whether code can find the target. Without hints, "the 2nd image" and "the button" are descriptions."""
    selector, hints = command.selector, command.hints
    has_appearance = bool(hints and (hints.look or hints.varies))
    return has_appearance or bool(selector.resource_id or selector.position) or selector.role in _CONTROL_ROLES
