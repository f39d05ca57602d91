"""Attributes the crashes of the apps that a run uses to its steps, and saves their stack traces and logs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from controller.actions import Action, AppAction, OpenApp, OpenLink, Press, RestartApp
from controller.app_monitor import AppMonitor, CrashReport, LogLine
from controller.errors import DeviceError
from mobile_agent.errors import ActionRejectedError, AppCrashError, CrashingActionError, RunAbortedError
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import Crash
from mobile_agent.records.recorder import RunRecorder

MAX_LOG_LINES, _MAX_LOG_LENGTH = 2000, 200_000
_MAX_SUMMARY_LENGTH, _MAX_TRACE_LENGTH = 300, 30_000
_MESSAGE_TRACE_LINES = 8
_VERBS = {"exception": "crashed", "native": "crashed in native code", "anr": "stopped responding (ANR)"}
# After the other statuses, the cause is known, and the device may not respond.
_DIAGNOSED_STATUSES = ("failed", "failed_check", "gave_up", "stuck", "limit")


class CrashDetector:
    """A crash ends a flow. An agent or an MCP client is told, and its run fails unless it acts again."""

    def __init__(
        self,
        monitor: AppMonitor | None,
        recorder: RunRecorder,
        redact: Callable[[str], str],
        is_launcher: Callable[[str], bool],
        resolve_app_id: Callable[[str], str | None],
    ) -> None:
        self._monitor = monitor
        self._recorder = recorder
        self._redact = redact
        self._is_launcher = is_launcher
        self._resolve_app_id = resolve_app_id
        self._used_apps: list[str] = []  # the most recently used one is last
        self._flow_thread: threading.Thread | None = None
        self._is_action_running = False
        self._unrecovered_crash: Crash | None = None  # no action has followed it
        self._has_warned = False

    def start_flow(self) -> None:
        """Make each later crash fatal."""
        self._flow_thread = threading.current_thread()

    def record_screen(self, observation: Observation) -> None:
        """A run that opens no app uses the one that it starts in."""
        if not self._recorder.steps:
            self._record_app(observation.state.app)

    def check_flow(self) -> None:
        """Raise `AppCrashError` during a flow's wait. An action is checked after its screen has been recorded."""
        if self._flow_thread is threading.current_thread() and not self._is_action_running:
            self.check_crashes(ActionRejectedError)

    def check_crashes(self, error_type: type[ActionRejectedError], *, fresh: bool = False) -> None:
        """If there is a new crash, raise `AppCrashError` in a flow, and `error_type` otherwise."""
        if crashes := self.collect_crashes(fresh=fresh):
            if self._flow_thread:
                raise AppCrashError(format_crash(crashes[0]))
            raise error_type(" ".join(map(format_headline, crashes)))

    @contextmanager
    def watch_action(self, action: Action, before: Observation) -> Iterator[None]:
        """Execute `action` inside this context. If it fails because an app has crashed, the error says so."""
        leaves_app = isinstance(action, AppAction | OpenLink) or (isinstance(action, Press) and action.key == "home")
        if leaves_app and len(self._recorder.steps) == 1:
            self._used_apps.clear()  # the run only happened to start in that app
        if not leaves_app:
            self._record_app(before.state.app)
        if action.changes_screen and not self._flow_thread:
            self._unrecovered_crash = None
        self._is_action_running = True
        try:
            yield
        except ActionRejectedError:
            if isinstance(action, OpenApp | RestartApp):
                self._record_app(self._resolve_app_id(action.app) or "")
            self.check_crashes(CrashingActionError, fresh=True)
            raise
        finally:
            self._is_action_running = False

    def check_after_action(self, action: Action, before: Observation, after: Observation) -> None:
        """Raise as `check_crashes` does if `action` has crashed an app, and add the crash to the action's step."""
        is_launch, app_id = isinstance(action, OpenApp | RestartApp), after.state.app
        if is_launch or not isinstance(action, AppAction):
            self._record_app(app_id)
        # The announcement of a crash may arrive after its effect on the screen.
        has_app_vanished = app_id != before.state.app and (app_id in ("", "android") or self._is_launcher(app_id))
        try:
            self.check_crashes(
                CrashingActionError, fresh=has_app_vanished and not isinstance(action, Press | AppAction)
            )
        except AppCrashError, CrashingActionError:
            self._recorder.update_step(len(self._recorder.steps), result=format_headline(self._recorder.crashes[-1]))
            raise

    def collect_crashes(self, *, fresh: bool) -> list[Crash]:
        """Record and return the crashes since the last call. Only `fresh` costs a round trip to the device."""
        try:
            reports = self._monitor.take_new_crashes(self._used_apps, fresh=fresh) if self._monitor else []
        except DeviceError as error:
            if not self._has_warned:
                self._has_warned = True
                self._recorder.publish_notice(f"The device could not be checked for crashes. {error}")
            return []
        crashes = list(map(self._create_crash, reports))
        for crash in crashes:
            self._unrecovered_crash = self._unrecovered_crash or crash
            self._recorder.record_crash(crash, f"{format_headline(crash)}\n\n{crash.stack_trace}\n")
        return crashes

    @contextmanager
    def verify_run(self) -> Iterator[None]:
        """Fail the run inside this context if an app has crashed at its end. If it fails, save the app's log."""
        try:
            yield
        except RunAbortedError as error:
            if error.status not in _DIAGNOSED_STATUSES:
                raise
            self.collect_crashes(fresh=True)
            self._save_logs()
            if (crash := self._unrecovered_crash) is None or format_headline(crash) in str(error):
                raise
            status = "failed" if self._flow_thread else error.status
            raise RunAbortedError(status, f"{error}\n{format_crash(crash)}") from error.__cause__
        self.check_run_end()

    def check_run_end(self) -> None:
        """Raise `AppCrashError` if an app has crashed during a flow, or since the last action of any other run."""
        self.collect_crashes(fresh=True)
        if self._recorder.crashes:
            self._save_logs()
        if self._unrecovered_crash:
            raise AppCrashError(format_crash(self._unrecovered_crash))

    def read_app_log(self, app_id: str, *, includes_past: bool) -> list[LogLine]:
        """Return the last MAX_LOG_LINES lines of the log of `app_id`, with secrets redacted."""
        lines = self._get_monitor().read_app_log(app_id, includes_past=includes_past)
        # Whole lines are dropped before the redaction, because it would not recognize a truncated secret.
        length, retained_lines = 0, []
        for line in reversed(lines[-MAX_LOG_LINES:]):
            if (length := length + len(line.text) + 1) > _MAX_LOG_LENGTH:
                break
            retained_lines.append(line)
        return [line._replace(text=self._redact(line.text)) for line in reversed(retained_lines)]

    def read_past_crashes(self, app_id: str) -> list[Crash]:
        """Return the crashes of `app_id` that the device still has, including those before this run."""
        return list(map(self._create_crash, self._get_monitor().read_past_crashes(app_id)))

    @property
    def last_used_app(self) -> str:
        return self._used_apps[-1] if self._used_apps else ""

    def _get_monitor(self) -> AppMonitor:
        if self._monitor is None:
            raise ActionRejectedError("This device provides no logs. They require an Android phone.")
        return self._monitor

    def _record_app(self, app_id: str) -> None:
        if app_id and not self._is_launcher(app_id):
            self._used_apps = [*(used_id for used_id in self._used_apps if used_id != app_id), app_id]

    def _create_crash(self, report: CrashReport) -> Crash:
        return Crash(
            app=report.app_id,
            kind=report.kind,
            summary=self._redact(report.summary)[:_MAX_SUMMARY_LENGTH],
            stack_trace=self._redact(report.stack_trace)[:_MAX_TRACE_LENGTH],
            step=len(self._recorder.steps),
        )

    def _save_logs(self) -> None:
        for app_id in dict.fromkeys([crash.app for crash in self._recorder.crashes] or self._used_apps[-1:]):
            with suppress(DeviceError, ActionRejectedError):
                if lines := self.read_app_log(app_id, includes_past=False):
                    self._recorder.record_app_log(app_id, "".join(f"{line.text}\n" for line in lines))


def format_headline(crash: Crash) -> str:
    return f"{crash.app} {_VERBS[crash.kind]}: {crash.summary.rstrip('.')}."


def format_crash(crash: Crash) -> str:
    """Return the headline of `crash`, and the innermost frames of its stack trace."""
    trace = crash.stack_trace
    lines = (trace.partition("backtrace:")[2] or trace).splitlines()[1:]
    frames = [f"    {line.strip()[:_MAX_SUMMARY_LENGTH]}" for line in lines[:_MESSAGE_TRACE_LINES]]
    omitted_count = len(lines) - len(frames)
    return "\n".join([format_headline(crash), *frames, *[f"    … {omitted_count} more lines"] * bool(omitted_count)])
