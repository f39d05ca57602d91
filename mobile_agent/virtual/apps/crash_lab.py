"""The Crash Lab app: it crashes or hangs on demand, and shows its data, a permission and its orientation."""

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import CONTENT_PADDING, make_app_bar, make_button, make_column, make_text_view

CAMERA = "android.permission.CAMERA"
_EXCEPTION = """\
java.lang.IllegalStateException: The Crash button was tapped
\tat com.example.crashlab.MainActivity.onCrashClick(MainActivity.kt:42)
\tat android.view.View.performClick(View.java:7659)
\tat android.os.Handler.handleCallback(Handler.java:958)
\tat android.app.ActivityThread.main(ActivityThread.java:8177)"""
_BACKTRACE = """\
      #00 pc 0000000000000f3c  /data/app/com.example.crashlab/lib/arm64/libcrashlab.so (read_null_pointer+12)
      #01 pc 0000000000355830  /apex/com.android.art/lib64/libart.so (art_quick_generic_jni_trampoline+144)"""
_BLOCKED_FRAMES = """\
  at java.lang.Thread.sleep(Native method)
  at com.example.crashlab.MainActivity.onHangClick(MainActivity.kt:57)
  at android.view.View.performClick(View.java:7659)"""


class CrashLab(App):
    name = "crashlab"
    package = "com.example.crashlab"
    icon = "extension"
    color = "#c2410c"
    requested_permissions = ("android.permission.INTERNET", CAMERA, "android.permission.POST_NOTIFICATIONS")

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.count = 0

    @property
    def label(self) -> str:
        return "Crash Lab"

    def open_initial_pages(self) -> None:
        self.open_page("main", self._build_main_page)

    def _build_main_page(self) -> View:
        return make_column(
            make_app_bar(self.label),
            make_column(
                make_text_view(f"Count: {self.count}", resource_id="count"),
                make_text_view(f"Camera: {'granted' if CAMERA in self.granted_permissions else 'denied'}"),
                make_text_view(f"Orientation: {'landscape' if self.system.is_rotated else 'portrait'}"),
                make_button("Add one", self._increment_count, resource_id="add_one"),
                make_button("Crash", self._throw_exception, resource_id="crash"),
                make_button("Native crash", self._raise_signal, resource_id="native_crash"),
                make_button("Hang", self._block_main_thread, resource_id="hang"),
                spacing=14,
                padding=CONTENT_PADDING,
            ),
        )

    def _increment_count(self) -> None:
        self.count += 1
        self.write_log(f"The count is now {self.count}")

    def _throw_exception(self) -> None:
        self.system.log.report_exception(self.package, _EXCEPTION)
        self.close_all_pages()

    def _raise_signal(self) -> None:
        self.system.log.report_native_crash(self.package, _BACKTRACE)
        self.close_all_pages()

    def _block_main_thread(self) -> None:
        busy_view = make_column(make_app_bar(self.label), make_text_view("Busy", padding=CONTENT_PADDING))
        page = self.open_page("busy", lambda: busy_view)

        def report_anr() -> None:
            if page in self.pages:
                self.system.log.report_anr(self.package, _BLOCKED_FRAMES)
                self.show_dialog(f"{self.label} isn't responding", "", {"Close app": self.stop_process, "Wait": None})

        self.system.schedule_callback(self.system.options.anr_timeout, report_anr)
