"""Batches on a real two-node Ray cluster.

`TestNamespaceLauncher` runs `TestCluster` in a subprocess, in a network namespace that has only a loopback interface.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from mobile_agent.virtual.phone import AdbServer, VirtualPhone
from tests.support.batches import LinkRecorder, format_link_tasks
from tests.support.loopback import LOOPBACK_ONLY
from tests.support.runs import REPOSITORY_ROOT, parse_json_output, run_cli

pytestmark = [pytest.mark.extra, pytest.mark.timeout(900)]
IS_IN_NAMESPACE = "IN_LOOPBACK_NAMESPACE" in os.environ
HEAD_ADDRESS = "127.0.0.2:6379"


class TestNamespaceLauncher:
    __test__ = not IS_IN_NAMESPACE

    def test_cluster_tests_pass_in_isolated_namespace(self, tmp_path):
        pytest_command = [
            sys.executable,
            "-m",
            "pytest",
            "-m",
            "extra",
            "-x",
            "--tb=short",
            f"--basetemp={tmp_path / 'inside'}",
            __file__,
        ]
        # A separate PID namespace terminates every Ray process when the test exits.
        new_pid_namespace = ["unshare", "--pid", "--kill-child", "--mount-proc"]
        without_dns = ["sh", "-c", 'mount --bind /dev/null /etc/resolv.conf && "$@"; exit $?', "sh"]
        process = subprocess.run(
            [*LOOPBACK_ONLY, *new_pid_namespace, *without_dns, *pytest_command],
            cwd=REPOSITORY_ROOT,
            env=os.environ | {"IN_LOOPBACK_NAMESPACE": "1"},
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stdout + process.stderr


@contextmanager
def start_host(cluster, address, **options):
    """Start a Ray node with a separate adb server and one attached virtual phone."""
    with AdbServer() as adb, VirtualPhone(LinkRecorder(), server=adb) as phone:
        with pytest.MonkeyPatch.context() as environment:
            environment.setenv("ANDROID_ADB_SERVER_PORT", str(adb.port))
            node = cluster.add_node(node_ip_address=address, num_cpus=0, include_dashboard=False, **options)
        raylet = node.all_processes["raylet"][0].process
        yield SimpleNamespace(phone=phone, raylet=raylet, name=f"{phone.serial}@{address}")


def kill_workers(raylet):
    import psutil

    for process in psutil.Process(raylet.pid).children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith("ray::_WorkerActor"):
                process.kill()


@pytest.fixture(scope="module")
def hosts():
    with ExitStack() as stack:
        # The paths of Ray's Unix sockets have a length limit.
        home_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        # Without this file the head node queries cloud metadata services, even with usage statistics disabled.
        (home_directory / "ray_bootstrap_config.yaml").write_text("{}")
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        for name in ("HOME", "TMPDIR", "RAY_TMPDIR"):
            environment.setenv(name, str(home_directory))
        environment.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Also on Linux, this stops Ray from determining its address from the route to a public DNS server.
        environment.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        environment.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        stack.callback(cluster.shutdown)
        head_host = stack.enter_context(start_host(cluster, "127.0.0.2", gcs_server_port=6379))
        yield head_host, stack.enter_context(start_host(cluster, "127.0.0.3"))


class TestCluster:
    __test__ = IS_IN_NAMESPACE

    @pytest.fixture
    def run_on_cluster(self, hosts, tmp_path):
        for host in hosts:
            host.phone.display = LinkRecorder()

        def run_on_cluster(names, *options):
            (tmp_path / "tasks.txt").write_text(format_link_tasks(names))
            arguments = ("tasks.txt", "--ray", HEAD_ADDRESS, "--perception", "tree", "--json", *options)
            return run_cli("batch", *arguments, cwd=tmp_path)

        return run_on_cluster

    def test_devices_are_discovered_and_run_directories_are_collected(self, hosts, run_on_cluster, tmp_path):
        barrier = threading.Barrier(2, timeout=60)
        for host in hosts:
            host.phone.display.on_open_link = lambda name: name in "ab" and barrier.wait()
        process = run_on_cluster("abcd")
        assert process.returncode == 0, process.stderr
        tasks = dict(zip("abcd", parse_json_output(process)["tasks"], strict=True))
        for host in hosts:
            assert host.phone.display.opened_names == [
                name for name, task in tasks.items() if task["device"] == host.name
            ]
        for task in tasks.values():
            assert Path(task["run_dir"]).is_relative_to(tmp_path)
            assert Path(task["run_dir"], "report.html").is_file()

    def test_killed_worker_cuts_off_its_task_and_other_host_runs_remaining_tasks(self, hosts, run_on_cluster):
        head_host, second_host = hosts
        second_host.phone.display.on_open_link = lambda _: kill_workers(second_host.raylet)
        process = run_on_cluster("abcd", "--device", head_host.phone.serial, "--device", second_host.phone.serial)
        assert [task["status"] for task in parse_json_output(process)["tasks"]] == [
            "success",
            "cut_off",
            "success",
            "success",
        ]
        assert (head_host.phone.display.opened_names, second_host.phone.display.opened_names) == (list("acd"), ["b"])
        assert process.returncode == 1

    def test_secret_must_be_set_in_host_environment(self, run_on_cluster, monkeypatch):
        monkeypatch.setenv("PIN", "only the caller has this")
        process = run_on_cluster("a", "--secret", "PIN", "--device", "demo@127.0.0.3")
        assert process.returncode == 2
        assert "On 127.0.0.3: --secret PIN: that environment variable is not set" in process.stderr

    def test_lost_host_cuts_off_only_its_running_task(self, hosts, run_on_cluster):
        head_host, second_host = hosts
        # A worker exits shortly after its raylet, and could complete the task in that interval.
        second_host.phone.display.on_open_link = lambda _: (
            kill_workers(second_host.raylet),
            second_host.raylet.kill(),
            second_host.raylet.wait(),
        )
        assert [task["status"] for task in parse_json_output(run_on_cluster("abc"))["tasks"]] == [
            "success",
            "cut_off",
            "success",
        ]
        assert head_host.phone.display.opened_names == list("ac")
