"""Runs the blocks of a flow: conditions, loops, sub-flows and Finally. It passes each plain step to a `FlowRunner`."""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest

from controller.errors import UserAbortError
from mobile_agent.errors import RecordWriteError, RunAbortedError, classify_error
from mobile_agent.flows.replay.conditions import ConditionEvaluator
from mobile_agent.flows.replay.errors import add_line_to_error
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.record_actions import Branch
from mobile_agent.flows.replay.runner import FlowRunner, create_context
from mobile_agent.flows.syntax.formatter import format_command, is_chinese
from mobile_agent.flows.syntax.loops import LoopError, get_iteration_count, list_items
from mobile_agent.flows.syntax.parser import FlowLine
from mobile_agent.flows.syntax.subflows import MAX_EXPANDED_STEPS
from mobile_agent.records.models import TaskSuccess
from mobile_agent.runtime.limits import RunLimits
from mobile_agent.variables import expand_variables


class BlockRunner:
    """`next_line` is the line that follows a block, or None at the end of the flow."""

    def __init__(
        self,
        step_runner: FlowRunner,
        conditions: ConditionEvaluator,
        flow_screen: FlowScreen,
        variables: MutableMapping[str, str],
        limits: RunLimits,
        notify: Callable[[str], None],
    ) -> None:
        self._step_runner = step_runner
        self._conditions = conditions
        self._flow_screen = flow_screen
        self._variables = variables
        self._limits = limits
        self._notify = notify
        self._step_count = 0
        self._handlers: dict[str, Callable[[FlowLine, FlowLine | None], None]] = {
            "if": self._run_branches,
            "repeat": self._run_counted_loop,
            "for_each": self._run_counted_loop,
            "repeat_until": self._run_conditional_loop,
            "repeat_while": self._run_conditional_loop,
            "run": self._run_subflow,
        }

    def run_flow(self, lines: Sequence[FlowLine], verify_success: Callable[[TaskSuccess], TaskSuccess]) -> TaskSuccess:
        """`verify_success` sees the screen after the last step, before the Finally block changes it."""
        with self._run_finally_block(lines) as main_lines:
            self._run_lines(main_lines, None)
            return verify_success(self._step_runner.get_success())

    def _run_lines(self, lines: Sequence[FlowLine], next_line: FlowLine | None) -> None:
        for line, following_line in zip_longest(lines, lines[1:], fillvalue=next_line):
            assert line is not None
            with self._step_runner.track_line(line):
                self._start_line(line)
                self._handlers.get(line.command.verb, self._run_step)(line, following_line)

    def _start_line(self, line: FlowLine) -> None:
        """A count that the flow reads from the screen was not known when the flow was validated."""
        self._step_count += line.command.repeat_count or 1
        with add_line_to_error(line):
            self._limits.check_limits()
            if self._step_count > MAX_EXPANDED_STEPS:
                raise RunAbortedError("limit", f"The flow has run {MAX_EXPANDED_STEPS:,} steps. Shorten its loops.")
            self._step_runner.check_variables_assigned(line)

    def _run_step(self, line: FlowLine, next_line: FlowLine | None) -> None:
        line = self._step_runner.resolve_literal_label(line)
        if not (count := line.command.repeat_count):
            self._step_runner.run_step(line, next_line)
            return
        # A repair must make one tap, and not all of them again.
        command = replace(line.command, repeat_count=0)
        single_line = replace(line, command=command, text=format_command(command, is_chinese(line.text)))
        for number in range(1, count + 1):
            with _add_context_to_error(f"It was repetition {number} of {count}."):
                self._step_runner.run_step(single_line, single_line if number < count else next_line)

    def _run_branches(self, line: FlowLine, next_line: FlowLine | None) -> None:
        branch: FlowLine | None = line
        while branch and branch.command.condition and not self._evaluate_condition(branch):
            branch = branch.otherwise
        if branch:
            self._run_lines(branch.body, next_line)

    def _run_counted_loop(self, line: FlowLine, next_line: FlowLine | None) -> None:
        command = line.command
        with _convert_loop_error(line):
            items = list_items(command, self._variables) if command.variable else []
            count = len(items) or get_iteration_count(command, self._variables)
        for number in range(1, count + 1):
            if items:
                self._variables[command.variable] = items[number - 1]
            self._record_branch(line, f"iteration {number} of {count}", items[number - 1] if items else "")
            with _add_context_to_error(f"It was iteration {number} of {line}."):
                self._run_lines(line.body, line.body[0] if number < count else next_line)

    def _run_conditional_loop(self, line: FlowLine, _: FlowLine | None) -> None:
        with _convert_loop_error(line):
            limit = get_iteration_count(line.command, self._variables)
        iteration_count = 0
        while self._evaluate_condition(line) is (line.command.verb == "repeat_while"):
            if iteration_count == limit:
                with add_line_to_error(line):
                    message = f'The loop has not ended after {limit} iterations. To allow more, add "at most N times".'
                    raise RunAbortedError("failed_check", message)
            iteration_count += 1
            with _add_context_to_error(f"It was iteration {iteration_count} of {line}."):
                self._run_lines(line.body, line)

    def _run_subflow(self, line: FlowLine, next_line: FlowLine | None) -> None:
        caller_variables = dict(self._variables)
        self._record_branch(line, f"run {line.command.subject}")
        self._variables.update({k: expand_variables(v, caller_variables) for k, v in line.command.arguments})
        try:
            with _add_context_to_error(f"It was called from {line}."), self._run_finally_block(line.body) as lines:
                self._run_lines(lines, next_line)
        finally:
            # Other components hold this mapping, so it is restored in place.
            for name in self._variables.keys() - caller_variables.keys():
                del self._variables[name]
            self._variables.update(caller_variables)

    @contextmanager
    def _run_finally_block(self, lines: Sequence[FlowLine]) -> Iterator[Sequence[FlowLine]]:
        """Yield the lines of a file without its Finally block, and run that block when the context ends."""
        if lines[-1].command.verb != "finally":
            yield lines
            return
        try:
            yield lines[:-1]
        except (Exception, KeyboardInterrupt) as error:
            if not _allows_cleanup(error):
                self._notify(f"The Finally block on {lines[-1]} did not run, because the run can send no more input.")
                raise
            try:
                self._run_cleanup(lines[-1])
            except Exception as cleanup_error:  # noqa: BLE001 - the first failure remains the result
                message = f"The Finally block also failed. {classify_error(cleanup_error)[1]}"
                self._notify(message)
                _append_to_message(error, message)
            raise
        self._run_cleanup(lines[-1])

    def _run_cleanup(self, line: FlowLine) -> None:
        with self._limits.allow_cleanup(), self._step_runner.preserve_success(), self._step_runner.track_line(line):
            self._flow_screen.observe_screen()
            self._record_branch(line, "finally")
            # A last step that has nothing to do, such as a scroll at the top, does not fail a clean-up.
            self._run_lines(line.body, line)

    def _evaluate_condition(self, line: FlowLine) -> bool:
        assert line.command.condition is not None
        with self._step_runner.track_line(line), add_line_to_error(line):
            self._step_runner.check_variables_assigned(line)
            is_true = self._conditions.evaluate_condition(line.command.condition)
            self._record_branch(line, "condition", "true" if is_true else "false")
        return is_true

    def _record_branch(self, line: FlowLine, summary: str, result: str = "") -> None:
        self._flow_screen.record_step(Branch(), create_context(line), summary=summary, result=result)


def _allows_cleanup(error: BaseException) -> bool:
    """A user who stops a run from the device has taken it over, and an action that cannot be recorded is not sent."""
    is_blocking = any(isinstance(cause, UserAbortError | RecordWriteError) for cause in (error, error.__cause__))
    return not is_blocking and classify_error(error)[0] != "device_lost"


@contextmanager
def _convert_loop_error(line: FlowLine) -> Iterator[None]:
    with add_line_to_error(line):
        try:
            yield
        except LoopError as error:
            raise RunAbortedError("failed", f"The loop cannot run: {error}.") from None


@contextmanager
def _add_context_to_error(sentence: str) -> Iterator[None]:
    try:
        yield
    except RunAbortedError as error:
        _append_to_message(error, sentence)
        raise


def _append_to_message(error: BaseException, sentence: str) -> None:
    if isinstance(error, RunAbortedError):
        error.args = (f"{error} {sentence}",)
