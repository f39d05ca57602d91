"""The checks that run before the first action: whether an instruction is a flow, and whether its steps can run."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from controller.actions import Action
from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax import step_checks
from mobile_agent.flows.syntax.assertion_wording import has_ensure_keyword, resembles_assertion
from mobile_agent.flows.syntax.blocks import nest_lines
from mobile_agent.flows.syntax.commands import (
    BLOCK_VERBS,
    CHECK_VERBS,
    CLIPBOARD_VERBS,
    LOOP_VERBS,
    TESTING_VERBS,
    TOUCH_VERBS,
    Command,
)
from mobile_agent.flows.syntax.control_lines import is_condition, is_control_line
from mobile_agent.flows.syntax.grammar import has_assertion_keyword, normalize_step_text
from mobile_agent.flows.syntax.loops import has_known_iterations
from mobile_agent.flows.syntax.parser import Flow, FlowFile, FlowLine, FlowProblem, ProblemKind, parse_flow, walk_lines
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, VARIABLE_PATTERN, find_unpaired_quote
from mobile_agent.flows.syntax.resolution import delimit_variables, is_statement_for_model, resolve_command
from mobile_agent.flows.syntax.structure_checks import find_structure_problems
from mobile_agent.flows.syntax.subflows import MAX_EXPANDED_STEPS, SubflowLoader, resolve_flow_path, suggest_file_name
from mobile_agent.flows.syntax.suggestions import suggest_step
from mobile_agent.variables import expand_variables, find_variable_names

_MAX_REPORTED_PROBLEMS = 10
_MAX_WORDING_LENGTH = 500
# A sentence such as "Wait for Alice to reply, then thank her" is a task, although it starts like a wait step.
_TASK_PATTERN = re.compile(r"[,;]\s*\D|\b(?:to|and|then|is|are|has)\b|[后再就并]")
_DEVICE_VERBS = (
    *TOUCH_VERBS,
    "swipe",
    "drag",
    "scroll",
    "type",
    "press",
    "hotkey",
    "open_app",
    "close_app",
    "open_link",
)
# With a model, a step with one of these verbs is a goal on a device that lacks its action.
_DELEGATED_VERBS = (*CLIPBOARD_VERBS, "hide_keyboard", "pinch", "set_slider")
_RUN_STEP_PATTERN = re.compile(r"(?:run|运行) ?[\"“]?[^ ]+\.(?:txt|flow)\b", re.IGNORECASE)


@dataclass(frozen=True)
class FlowEnvironment:
    """What a flow can use when it runs."""

    has_model: bool
    can_check: bool  # a model can answer a `Check:` step
    variables: Mapping[str, str]
    secrets: Mapping[str, str]
    action_names: Collection[str] | None  # None if the device is not known
    device_kind: str
    is_known_app: Callable[[str], bool]
    custom_actions: Mapping[str, type[Action]] = field(default_factory=dict)
    directory: Path = Path()  # the base of relative file names
    is_from_user: bool = True  # False if a model wrote the instruction
    can_repair: bool = True
    runtime_names: Collection[str] = ()  # variables that will be defined, with values that are not known yet


class FlowAnalysis(NamedTuple):
    flow: Flow | None  # None if the instruction is a single task for the agents
    problems: list[FlowProblem]


def prepare_flow(instruction: str, **environment_fields: Any) -> Flow | None:
    """Return `instruction` as a validated, nested flow, or None if it is a single task for the agents.

    The keyword arguments are the fields of `FlowEnvironment`. Raise `UsageError` if any step cannot run as written.
    """
    environment = FlowEnvironment(**environment_fields)
    for name, value in (*environment.variables.items(), *environment.secrets.items()):
        step_checks.check_text_length(f"The value of ${name}", value)
    flow, problems = analyze_flow(instruction, environment)
    if errors := [problem.message for problem in problems if problem.kind != "notice"]:
        omitted_count = len(errors) - _MAX_REPORTED_PROBLEMS
        summary = (
            [f"There are {omitted_count} more problems; mobile-agent check lists all."] if omitted_count > 0 else []
        )
        raise UsageError("\n".join([*errors[:_MAX_REPORTED_PROBLEMS], *summary]))
    return flow and replace(flow, notices=tuple(problem.message for problem in problems))


def analyze_flow(
    instruction: str, environment: FlowEnvironment, path: Path | None = None, first_line_number: int = 1
) -> FlowAnalysis:
    """Return the flow in `instruction`, which starts on `first_line_number` of `path`, and every problem in it."""
    problems: list[FlowProblem] = []
    file, split_clauses = FlowFile("", path), not environment.has_model
    flow = parse_flow(
        instruction, split_clauses=split_clauses, file=file, first_line_number=first_line_number, problems=problems
    )
    validator = _FlowValidator(environment, problems)
    if environment.has_model and not problems and validator.is_single_task(flow):
        return FlowAnalysis(None, [])
    if not flow.lines:
        message = "The instruction has only comments. Write a step, such as: open Settings"
        return FlowAnalysis(flow, [FlowProblem(file, first_line_number, message)])
    if flow.title:
        message = f"Took the first line as a title, not as a step: {flow.title}"
        problems.append(FlowProblem(file, first_line_number, message, "notice"))
    problems += find_structure_problems(flow)
    lines = nest_lines(flow.lines, problems)
    if run_lines := [line for line in flow.lines if line.command.verb == "run" and not environment.is_from_user]:
        message = "reads a file of this computer, which only the user's own flow may do. Write out its steps."
        return FlowAnalysis(flow, [line.create_problem(f"The step on {line} {message}") for line in run_lines])
    loader = SubflowLoader(environment.directory, environment.variables, problems, split_clauses=split_clauses)
    lines, step_count, _ = loader.expand_lines(lines)
    if step_count > MAX_EXPANDED_STEPS:
        message = (
            f"With its loops and sub-flows, the flow expands to more than {MAX_EXPANDED_STEPS:,} steps. "
            'Lower a count, or bound a loop with "at most 5 times".'
        )
        problems.append(next(line for line in lines if line.body or line is lines[-1]).create_problem(message))
    else:
        lines = validator.validate_flow(lines)
    ordered_problems = sorted(dict.fromkeys(problems), key=lambda problem: (problem.file.name, problem.line_number))
    return FlowAnalysis(replace(flow, lines=lines), ordered_problems)


def format_model_required_error(line: FlowLine) -> str:
    """Return the error message for a `line` that cannot run without a model."""
    return (
        f"The step on {line} is not a plain step, so it needs a model. Set one with --model. {suggest_step(line.text)}"
    )


@dataclass
class _Scope:
    """The variables at one line."""

    names: set[str]
    values: dict[str, str]  # of the variables that no step has assigned
    secret_aliases: dict[str, str]  # each parameter of the sub-flow that is a secret, and the name of that secret


class _FlowValidator:
    def __init__(self, environment: FlowEnvironment, problems: list[FlowProblem]) -> None:
        self._environment = environment
        self._problems = problems
        self._known_apps: dict[str, bool] = {}
        self._opened_names: set[str] = set()
        self._typed_text = ""
        self._has_install = False
        self._invalid_lines: set[tuple[FlowFile, int]] = set()

    def is_single_task(self, flow: Flow) -> bool:
        if any(map(_requires_flow, flow.lines)):
            return False
        first_text = flow.lines[0].text if flow.lines else ""
        has_control_block = len(flow.lines) > 1 and (is_control_line(first_text) or is_condition(first_text))
        if len(flow.lines) - flow.may_start_with_title < 2 and not has_control_block:
            return True
        return not any(_is_unambiguous(self._resolve_command(line)) for line in flow.lines)

    def validate_flow(self, lines: Sequence[FlowLine]) -> tuple[FlowLine, ...]:
        """Return the nested `lines` with each command resolved."""
        environment, commands = self._environment, [line.command for line in walk_lines(lines)]
        self._opened_names = {command.subject for command in commands if command.verb in ("open", "open_app")}
        typed_texts = {c.text for c in commands if c.verb == "type"} | {v for c in commands for _, v in c.arguments}
        self._typed_text = " ".join(text for text in typed_texts if "$" in text)
        self._has_install = any(command.verb == "install_app" for command in commands)
        self._invalid_lines = {problem[:2] for problem in self._problems if problem.kind == "error"}
        values = {**BUILTIN_VARIABLES, **environment.variables}
        scope = _Scope({*values, *environment.runtime_names}, values, {})
        return tuple(self._validate_line(line, scope) for line in lines)

    def _is_app(self, template: str) -> bool:
        if template not in self._known_apps:
            name = expand_variables(template, self._environment.variables)
            self._known_apps[template] = self._environment.is_known_app(name)
        return self._known_apps[template]

    def _resolve_command(self, line: FlowLine) -> Command:
        environment, command = self._environment, line.command
        can_delegate = environment.has_model and environment.can_repair
        # Without a model, "Open X" searches the launcher, which also identifies the app that "Close X" refers to.
        if command.verb == "close_app" and command.subject in self._opened_names and not can_delegate:
            return command
        if can_delegate and command.verb in _DELEGATED_VERBS and command.verb not in (environment.action_names or ()):
            return Command("goal", line.text)
        return resolve_command(
            line,
            self._is_app,
            environment.variables,
            environment.custom_actions,
            can_delegate=can_delegate and not self._has_install,
        )

    def _validate_line(self, line: FlowLine, scope: _Scope) -> FlowLine:
        line = delimit_variables(line, {*scope.names, *self._environment.secrets, *scope.secret_aliases})
        command = self._resolve_command(line)
        aliases = {name: f"${{{secret}}}" for name, secret in scope.secret_aliases.items()}
        if command.verb == "type" and aliases:
            command = replace(command, text=expand_variables(command.text, aliases))
        # A German form may take "12.50" for 1250.
        if command.reads_number and find_variable_names(self._typed_text, filter(None, [command.variable])):
            command = replace(command, keeps_decimal_comma=True)
        line = self._convert_statement(replace(line, command=command, secret_aliases=(*scope.secret_aliases.items(),)))
        body_scope = scope
        if command.verb == "run":
            line, body_scope = self._bind_arguments(line, scope)
        if (line.file, line.number) not in self._invalid_lines or command.verb != "goal":
            self._check_line(line, scope)
        if command.variable:
            scope.names.add(command.variable)
            scope.values.pop(command.variable, None)
        if not (line.body or line.otherwise):
            return line
        body = tuple(self._validate_line(body_line, body_scope) for body_line in line.body)
        return replace(line, body=body, otherwise=line.otherwise and self._validate_line(line.otherwise, scope))

    def _convert_statement(self, line: FlowLine) -> FlowLine:
        """Return `line` as a `Check:` step if it is worded as an assertion that code cannot evaluate."""
        command = line.command
        is_goal = command.verb == "goal" and not (command.is_quoted or command.variable)
        wording = normalize_step_text(line.text[:_MAX_WORDING_LENGTH]) if is_goal else ""
        is_statement = is_statement_for_model(command) or (resembles_assertion(wording) and "\n" not in line.text)
        if is_statement and not has_assertion_keyword(line.text):
            if self._environment.can_check:
                message = f"Code cannot evaluate the assertion on {line}, so a model judges the screen, as for Check."
                self._problems.append(line.create_problem(message)._replace(kind="notice"))
            return replace(line, command=Command("check", line.text, is_tentative=True))
        if has_ensure_keyword(wording) and self._environment.has_model:
            message = f"The step on {line} is a goal, so the agents may act to make it true. To only check, use Assert."
            self._problems.append(line.create_problem(message)._replace(kind="notice"))
        return line

    def _bind_arguments(self, line: FlowLine, scope: _Scope) -> tuple[FlowLine, _Scope]:
        """Return the Run step `line` without the arguments that are secrets, and the scope of its sub-flow."""
        secrets = {name: name for name in self._environment.secrets} | scope.secret_aliases
        body_scope = _Scope(set(scope.names), dict(scope.values), dict(scope.secret_aliases))
        arguments = []
        for name, value in line.command.arguments:
            body_scope.values.pop(name, None)
            body_scope.secret_aliases.pop(name, None)
            if re.fullmatch(VARIABLE_PATTERN, value) and (secret := secrets.get(value.strip("${}"))):
                body_scope.secret_aliases[name] = secret
            else:
                body_scope.names.add(name)
                arguments.append((name, value))
        return replace(line, command=replace(line.command, arguments=tuple(arguments))), body_scope

    def _check_line(self, line: FlowLine, scope: _Scope) -> None:
        command, environment = line.command, self._environment
        secret_names = {*environment.secrets, *scope.secret_aliases}
        with self._collect_problem(line, "variable"):
            step_checks.check_variables(line, scope.names, secret_names)
        with self._collect_problem(line, "error"):
            step_checks.check_quotes(line)
            step_checks.check_assertion(line)
            step_checks.check_action_range(line)
            step_checks.check_secret_use(line, secret_names)
            if command.verb in ("run", "call"):
                step_checks.check_arguments(line, environment.custom_actions.get(command.subject))
            if command.verb in LOOP_VERBS and has_known_iterations(command, scope.values):
                step_checks.check_loop(line, scope.values)
            if command.verb in ("grant_permission", "revoke_permission"):
                step_checks.check_permission(line)
            if command.verb == "install_app" and environment.is_from_user:
                self._check_apk_file(line, scope)
            if command.verb == "type":
                values = dict.fromkeys(scope.names, "") | scope.values | dict(environment.secrets)
                step_checks.check_text_length(f"The text on {line}", expand_variables(command.text, values))
            if command.verb == "goal" and _RUN_STEP_PATTERN.match(line.text):
                raise UsageError(f'The step on {line} is not a valid Run. Write: Run "sign-in.txt" with user="ann"')
            self._check_capabilities(line)

    def _check_apk_file(self, line: FlowLine, scope: _Scope) -> None:
        if not find_variable_names(line.command.subject, scope.names - scope.values.keys()):
            name = expand_variables(line.command.subject, scope.values)
            path = resolve_flow_path(name, line, self._environment.directory)
            if not (os.path.isfile(path) or re.search(VARIABLE_PATTERN, name)):  # noqa: PTH113 - it never raises
                raise UsageError(f"The step on {line} cannot run. There is no file {path}. {suggest_file_name(path)}")

    def _check_capabilities(self, line: FlowLine) -> None:
        """Report a step that needs a model, a custom action or a device action which the run does not have."""
        environment, command, verb = self._environment, line.command, line.command.verb
        action_name = "press" if verb == "erase" else verb
        needs_action = action_name in (*_DEVICE_VERBS, *_DELEGATED_VERBS, *TESTING_VERBS)
        if needs_action and environment.action_names is not None and action_name not in environment.action_names:
            kind = environment.device_kind
            raise UsageError(f"The step on {line} needs the action {action_name}, which {kind} does not support.")
        with self._collect_problem(line, "action"):
            if verb == "call" and command.subject not in environment.custom_actions:
                names = f"This run has: {', '.join(environment.custom_actions)}." if environment.custom_actions else ""
                raise UsageError(
                    f"The step on {line} needs the custom action {command.subject}. Pass that function in "
                    f"Agent(actions=[...]), or in pytest's mobile_agent_options. {names}".rstrip()
                )
        with self._collect_problem(line, "model"):
            if verb == "goal" and not environment.has_model:
                may_be_title = line.number == 1 and not (line.marker or command.is_quoted)
                advice = " If it is a title, put # before it." if may_be_title else ""
                message = f"The step on {line} is a goal, so it needs a model. Set one with --model."
                raise UsageError(message if command.is_quoted else format_model_required_error(line) + advice)
            if verb == "check" and not environment.can_check:
                has_model = environment.has_model
                option = "--reflection-model, because the model only outputs actions" if has_model else "--model"
                subject = (
                    "is an assertion that only a model can judge" if command.is_tentative else "asks a model a question"
                )
                raise UsageError(
                    f'The step on {line} {subject}. Set one with {option}, or use Assert "a text on the screen".'
                )

    @contextmanager
    def _collect_problem(self, line: FlowLine, kind: ProblemKind) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._problems.append(FlowProblem(line.file, line.number, str(error), kind))


def _is_unambiguous(command: Command) -> bool:
    """Return whether `command` is certainly a flow step. Prose also has lines that start with "Get" or "Open"."""
    if command.verb == "goal":
        return command.is_quoted
    if command.is_tentative:
        return False
    is_common_in_prose = command.verb in ("open", "visit", "otherwise", "finally", "screenshot") or (
        command.verb == "read" and not command.can_read_body
    )
    return command.is_quoted or not (command.has_descriptive_subject or is_common_in_prose)


def _requires_flow(line: FlowLine) -> bool:
    """Return whether `line` is a saved step, a check or a step that the agents cannot do, so is no part of a task."""
    command = line.command
    if command.is_tentative:
        return command.state == "gone" and bool(find_unpaired_quote(line.text))
    if command.verb == "run" or (command.verb == "install_app" and command.subject.lower().endswith(".apk")):
        return True
    if command.verb in BLOCK_VERBS:
        return bool(command.variable or (command.condition and command.condition.is_quoted))
    if command.verb == "wait_for" and not command.is_quoted:
        return bool(command.hints) or not (command.has_descriptive_subject or _TASK_PATTERN.search(command.subject))
    return bool(command.hints) or command.verb in CHECK_VERBS or has_assertion_keyword(line.text)
