"""The parser on lines in the layout that phones print, which the virtual phone does not vary."""

from controller.android.logcat import parser

CRASHES = """\
--------- beginning of crash
         1700000001.100  4321  4321 E AndroidRuntime: FATAL EXCEPTION: main
         1700000001.100  5000  5017 E AndroidRuntime: FATAL EXCEPTION: worker-2
         1700000001.100  4321  4321 E AndroidRuntime: Process: com.acme.shop, PID: 4321
         1700000001.100  5000  5017 E AndroidRuntime: Process: com.acme.mail:sync, PID: 5000
         1700000001.100  4321  4321 E AndroidRuntime: java.lang.RuntimeException: no cart: 7
         1700000001.100  5000  5017 E AndroidRuntime: java.lang.OutOfMemoryError
         1700000001.100  4321  4321 E AndroidRuntime: \tat com.acme.shop.Cart.load(Cart.kt:9)
         1700000002.000   612   640 I am_anr  : [0,6100,com.acme.maps,-952647238,executing service a/.B, waited]
         1700000003.000  7000  7012 F libc    : Fatal signal 6 (SIGABRT), code -1 (SI_QUEUE) in tid 7012 (GLThread)
"""
TOMBSTONE = """\
         1700000003.400  7100  7100 F DEBUG   : *** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
         1700000003.400  7100  7100 F DEBUG   : pid: 7000, tid: 7012, name: GLThread  >>> com.acme.game <<<
         1700000003.400  7100  7100 F DEBUG   : signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------
         1700000003.400  7100  7100 F DEBUG   : Abort message: 'bad shader'
         1700000003.400  7100  7100 F DEBUG   : backtrace:
         1700000003.400  7100  7100 F DEBUG   :       #00 pc 0005b730  /apex/lib64/bionic/libc.so (abort+168)
"""


def test_interleaved_reports_are_separated():
    entries = parser.parse_entries((CRASHES + TOMBSTONE).replace("\n", "\r\n"))
    reports = [crash.report for crash in parser.parse_crashes(entries)]
    assert [(report.app_id, report.kind) for report in reports] == [
        ("com.acme.shop", "exception"),
        ("com.acme.mail", "exception"),
        ("com.acme.maps", "anr"),
        ("com.acme.game", "native"),
    ]
    assert reports[0].stack_trace == "java.lang.RuntimeException: no cart: 7\n\tat com.acme.shop.Cart.load(Cart.kt:9)"
    assert reports[2].summary == "executing service a/.B, waited"
    assert reports[3].summary.endswith("Abort message: 'bad shader'")


def test_signal_is_unreported_until_its_backtrace_is_logged():
    assert parser.has_unreported_signal(parser.parse_entries(CRASHES))
    assert not parser.has_unreported_signal(parser.parse_entries(CRASHES + TOMBSTONE))


def test_app_log_follows_reused_process_ids_and_subprocesses():
    entries = parser.parse_entries("""\
 1.000    10    10 I Shop    : before any start event
 2.000    20    20 I Bank    : balance
 3.000   600   601 I am_proc_start: [0,20,10100,com.acme.shop:push,service,{com.acme.shop/.Push}]
 4.000    20    20 I Shop    : subprocess
 5.000   600   601 I am_proc_start: [0,20,10200,com.acme.shopping,top-activity,{com.acme.shopping/.Main}]
 6.000    20    20 I Other   : similar name
""")
    selected = parser.select_app_entries(entries, "com.acme.shop", "  PID NAME\n   10 com.acme.shop\n")
    assert [entry.message for entry in selected] == ["before any start event", "subprocess"]
    assert parser.list_launched_packages(entries) == {"com.acme.shopping"}


def test_anr_stack_belongs_to_the_requested_process():
    output = "".join(
        f'----- pid {pid} at 2024 -----\nCmd line: a\n\n"main" prio=5\n  | group="main"\n  at {frame}\n\n"other"\n\n'
        for pid, frame in ((61, "Maps.wait"), (610, "System.poll"))
    )
    assert parser.find_main_thread_stack(output, 61) == '"main" prio=5\n  at Maps.wait'
    assert parser.find_main_thread_stack(output, 6) == ""
