"""The terminal interface of a run: prints its progress to stderr, and reads the user's answers from stdin."""

import sys

from rich.console import Console
from rich.text import Text

from mobile_agent.errors import format_action_count, format_status
from mobile_agent.records.events import Notice, RunEvent, StepFinalized, StepStarted
from mobile_agent.records.models import Result, Step
from mobile_agent.records.run_directory import format_report_location
from mobile_agent.runtime.user_interaction import Approval, UserCallbacks
from mobile_agent.terminal_text import create_styled_text, replace_control_characters

_COLOR_BY_OUTCOME = {"correct": "green", "wrong_page": "red", "no_op": "yellow"}
_MAX_TEXT_LENGTH = 160


class Terminal:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._last_step_number = 0

    def handle_event(self, event: RunEvent) -> None:
        match event:
            case StepStarted(step):
                self._print_action(step)
            case StepFinalized(step):
                self._print_verdict(step)
            case Notice(message):
                self.print_notice(message)

    def create_user_callbacks(self) -> UserCallbacks:
        """Return callbacks that prompt on the terminal, or no callbacks if stdin is not a TTY."""
        if not (sys.stdin and sys.stdin.isatty()):
            return UserCallbacks()
        return UserCallbacks(self._request_approval, self._read_input, self._wait_for_takeover)

    def print_notice(self, message: str) -> None:
        self._print_line((f"     {message}", "yellow"))

    def print_result(self, result: Result[object]) -> None:
        if result.ok:
            check_summary = f"checked by {' and '.join(result.checked_by)}" if result.checked_by else "not checked"
            heading = ("Done after repair", "bold yellow") if result.repairs else ("Done", "bold green")
            self._print_line(heading, (f" ({check_summary})", ""))
        else:
            self._print_line((f"{format_status(result.status)}: ", "bold red"), (result.message, ""))
        for repair in result.repairs:
            heading = f"Repaired line {repair.location} ({_truncate_line(repair.text)}): ", "yellow"
            self._print_line(heading, (_truncate_line(repair.reason), ""))
        if result.run_dir:
            token_usage = f", {result.input_tokens + result.output_tokens:,} tokens" if result.model_calls else ""
            statistics = f"{result.steps} steps, {result.model_calls} model calls{token_usage}, {result.seconds:.1f} s"
            self._print_line((f"{statistics}; {format_action_count(result.actions_executed)}", "dim"))
            self._print_line((format_report_location(result.run_dir), "dim"))

    def _print_line(self, *parts: tuple[str, str]) -> None:
        self._console.print(create_styled_text(*parts))

    def _print_action(self, step: Step) -> None:
        self._last_step_number = step.number
        intent = f"  {step.intent}" if step.intent and not step.chained else ""
        self._print_line(
            (f"{step.number:>3}  ", "cyan"), (_truncate_line(step.summary), "bold"), (_truncate_line(intent), "dim")
        )

    def _print_verdict(self, step: Step) -> None:
        is_last_step = step.number == self._last_step_number
        if step.failed:
            prefix = "" if is_last_step else f"step {step.number}: "
            verdict = step.outcome if step.executed and step.outcome else "partly done" if step.partial else "not done"
            color = _COLOR_BY_OUTCOME.get(verdict, "red")
            self._print_line((f"     {prefix}{verdict}", color), (f"  {_truncate_line(step.reason)}", "dim"))
        elif is_last_step and (step.outcome or step.result):
            details = _truncate_line(step.result or step.reason)
            self._print_line((f"     {step.outcome or '='}", "green"), (f"  {details}", "dim"))

    def _request_approval(self, approval: Approval) -> bool:
        _discard_pending_input()
        self._print_line((f"     Approval needed ({approval.kind})", "bold yellow"))
        for caption, value in approval.list_details():
            self._print_line((f"       {caption:<10}", "dim"), (_truncate_line(value), "bold" * (caption == "Amount")))
        return self._read_input(f"Allow {approval.action}? [y/N]").strip().lower() in ("y", "yes", "是")

    def _wait_for_takeover(self, reason: str) -> None:
        self._read_input(f"{reason} Press Enter to continue.")

    def _read_input(self, prompt: str) -> str:
        try:
            return self._console.input(Text(f"{replace_control_characters(prompt)} ", "bold yellow"))
        except EOFError:
            raise KeyboardInterrupt from None


def _discard_pending_input() -> None:
    """Flush the input buffer, so that a "y" typed before the prompt does not approve an action."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _truncate_line(text: str) -> str:
    """Return `text` as a single line of at most _MAX_TEXT_LENGTH characters."""
    text = text.replace("\n", " ")
    return text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 1] + "…"
