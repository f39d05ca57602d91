"""The download of the OCR weights. Every host is replaced by a loopback server."""

import os
import pickle
import random
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from huggingface_hub import constants

from controller.concurrency import wait_until
from perception.errors import PerceptionError
from perception.ocr import download, weight_manifest, weights
from perception.perceiver import Perceiver
from tests.support.ocr import get_ocr_directory
from tests.support.weight_hosts import WeightHost, build_archive, pin_content

HOST_NAMES = ["Hugging Face", "ModelScope", "AI Studio", "Baidu BOS"]
CONTENTS = [
    {"inference.onnx": random.Random(seed).randbytes(300_000), "inference.yml": b"seed: %d" % seed} for seed in (1, 2)
]
INDEFINITE_DELAY = 3600

DOWNLOAD_SCRIPT = """
import pickle, signal, sys
from controller.concurrency import start_daemon_thread
from perception.ocr import weight_manifest, weights
signal.signal(signal.SIGINT, signal.default_int_handler)
vars(weight_manifest).update(pickle.loads(bytes.fromhex(sys.argv[1])))
def download_weights():
    weights.fetch_weights(lambda notice: print(notice, flush=True))
start_daemon_thread(download_weights).result() if sys.argv[2] == "daemon" else download_weights()
"""


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    with ExitStack() as stack:
        servers = {name: stack.enter_context(WeightHost()) for name in HOST_NAMES}
        hub, *alternatives = (
            host._replace(endpoint=servers[host.name].endpoint)
            for host in (weight_manifest.HUGGING_FACE, *weight_manifest.ALTERNATIVE_HOSTS)
        )
        monkeypatch.setattr(weight_manifest, "HUGGING_FACE", hub)
        monkeypatch.setattr(weight_manifest, "ALTERNATIVE_HOSTS", tuple(alternatives))
        for name in list(os.environ):
            if name.upper().startswith("HF_") or name.upper().endswith("_PROXY") or name == "FORCE_COLOR":
                monkeypatch.delenv(name)
        monkeypatch.setenv("NO_PROXY", "*")
        monkeypatch.setenv("HF_TOKEN", "test-token")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(download, "RETRY_DELAYS", (0, 0))
        # Unless a test overrides this, a host is requested only after the previous one has failed.
        monkeypatch.setattr(download, "STAGGER_DELAY", INDEFINITE_DELAY)
        publish_models(servers, CONTENTS, monkeypatch)
        yield servers


def publish_models(hosts, contents, monkeypatch, extra_members=None):
    models = []
    for model, files in zip(weight_manifest.MODELS, contents, strict=True):
        members = {f"{model.name}_infer/{name}": content for name, content in files.items()}
        archive = build_archive(members | (extra_members or {}))
        hosts["Baidu BOS"].routes[f"/paddlex/official_inference_model/paddle3.0.0/{model.name}_infer.tar"] = archive
        for name, content in files.items():
            query = f"Revision={model.modelscope_revision}&FilePath={name}"
            paths = {
                "Hugging Face": f"/PaddlePaddle/{model.name}/resolve/{model.hugging_face_revision}/{name}",
                "ModelScope": f"/api/v1/models/PaddlePaddle/{model.name}/repo?{query}",
                "AI Studio": f"/api/v1/repos/PaddleX/{model.name}/media/{name}",
            }
            for host_name, path in paths.items():
                hosts[host_name].routes[path] = content
        pinned_files = tuple(pin_content(name, content) for name, content in files.items())
        models.append(model._replace(files=pinned_files, archive=pin_content(model.archive.name, archive)))
    monkeypatch.setattr(weight_manifest, "MODELS", tuple(models))


def select_host(hosts, host_name):
    """Make every other host return HTTP 404."""
    for name in hosts.keys() - {host_name}:
        hosts[name].routes.clear()
    return hosts[host_name]


def corrupt_routes(host, transform=lambda content: content[::-1]):
    host.routes = {path: transform(content) for path, content in host.routes.items()}


def count_requests(hosts):
    return [len(host.request_headers) for host in hosts.values()]


def assert_weights_load():
    notices = []
    directories = weights.fetch_weights(notices.append)
    assert [{path.name: path.read_bytes() for path in directory.iterdir()} for directory in directories] == CONTENTS
    return notices


def get_error_message():
    with pytest.raises(PerceptionError) as error_info:
        weights.fetch_weights(lambda _notice: None)
    return str(error_info.value)


def list_partial_sizes(tmp_path):
    return [path.stat().st_size for path in tmp_path.rglob("*.partial")]


@pytest.fixture
def start_process(hosts):
    with ExitStack() as stack:

        def start_download(thread="main", stderr=subprocess.PIPE):
            manifest = {
                name: getattr(weight_manifest, name) for name in ("MODELS", "HUGGING_FACE", "ALTERNATIVE_HOSTS")
            }
            command = [sys.executable, "-c", DOWNLOAD_SCRIPT, pickle.dumps(manifest).hex(), thread]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True))
            stack.callback(process.kill)
            return process

        yield start_download


@pytest.mark.parametrize("host_name", HOST_NAMES)
def test_each_host_supplies_the_weights_once(hosts, host_name, tmp_path):
    select_host(hosts, host_name)
    assert assert_weights_load() == ["Downloading the OCR weights (1 MB, once)."]
    request_counts = count_requests(hosts)
    assert assert_weights_load() == []
    assert count_requests(hosts) == request_counts
    assert list_partial_sizes(tmp_path) == []


def test_downloaded_networks_load(hosts, monkeypatch):
    contents = [
        {name: (get_ocr_directory() / model / name).read_bytes() for name in CONTENTS[0]} for model in ("det", "rec")
    ]
    publish_models(hosts, contents, monkeypatch)
    notices = []
    assert Perceiver(notify=notices.append).has_ocr
    assert notices == ["Downloading the OCR weights (31 MB, once)."]


def test_hf_endpoint_is_requested_first_for_all_files(hosts, monkeypatch):
    with WeightHost() as mirror:
        mirror.routes = hosts["Hugging Face"].routes
        monkeypatch.setenv("HF_ENDPOINT", mirror.endpoint + "/")
        assert_weights_load()
    assert [headers["Authorization"] for headers in mirror.request_headers] == ["Bearer test-token"] * 4
    assert count_requests(hosts) == [0, 0, 0, 0]


def test_token_is_not_sent_to_other_hosts_or_redirect_targets(hosts):
    with WeightHost() as storage:
        hosts["Hugging Face"].redirect_endpoint = storage.endpoint
        assert_weights_load()
    for host in storage, hosts["ModelScope"]:
        assert {headers["Authorization"] for headers in host.request_headers} == {None}


def test_invalid_hf_endpoint_is_named_without_its_credentials(hosts, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "htp://user:secret@127.0.0.1")
    select_host(hosts, "Hugging Face")
    message = get_error_message()
    assert "HF_ENDPOINT=htp://127.0.0.1: " in message and "protocol" in message and "secret" not in message


def test_suite_runs_in_offline_mode():
    assert os.environ["HF_HUB_OFFLINE"] == "1" and constants.is_offline_mode()


def test_offline_mode_disables_every_host(hosts, start_process, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE is set" in start_process().communicate()[1]
    assert count_requests(hosts) == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "faults", [{"response_delay": INDEFINITE_DELAY}, {"byte_limit": 16_000, "is_stalling": True}, {"chunk_delay": 60}]
)
def test_blocked_or_throttled_hosts_do_not_delay_a_responsive_host(hosts, faults, monkeypatch):
    monkeypatch.setattr(download, "STAGGER_DELAY", 0.05)
    monkeypatch.setattr(download, "READ_TIMEOUT", INDEFINITE_DELAY)
    for name in HOST_NAMES[:3]:
        vars(hosts[name]).update(faults)
    assert_weights_load()
    assert len(hosts["Baidu BOS"].request_headers) == 2


def test_response_may_take_longer_than_the_connect_timeout(hosts, monkeypatch):
    assert download.READ_TIMEOUT >= 2 * 15
    monkeypatch.setattr(download, "STAGGER_DELAY", 0)
    monkeypatch.setattr(download, "CONNECT_TIMEOUT", 0.5)
    select_host(hosts, "Baidu BOS").response_delay = 0.9
    assert_weights_load()


def test_slow_transfer_outlasts_the_timeouts_and_reports_progress(hosts, monkeypatch, capsys):
    monkeypatch.setattr(download, "CONNECT_TIMEOUT", 0.5)
    monkeypatch.setattr(download, "READ_TIMEOUT", 0.5)
    monkeypatch.setattr("perception.ocr.download_progress.NOTICE_INTERVAL", 0)
    hosts["Hugging Face"].chunk_delay = 0.05
    assert assert_weights_load()[-1] == "OCR weights: 0.6 of 0.6 MB downloaded."
    assert count_requests(hosts) == [4, 0, 0, 0]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("host_name", ["Hugging Face", "Baidu BOS"])
def test_interrupted_transfer_resumes_on_the_only_host(hosts, host_name):
    host = select_host(hosts, host_name)
    host.byte_limit = 120_000
    assert_weights_load()
    assert host.list_ranges() == ["bytes=120000-", "bytes=240000-"] * 2


@pytest.mark.parametrize("is_stalling", [False, True])
@pytest.mark.parametrize("supports_ranges", [False, True])
def test_interrupted_transfer_continues_on_the_next_host(hosts, is_stalling, supports_ranges, monkeypatch):
    monkeypatch.setattr(download, "READ_TIMEOUT", 0.5)
    vars(hosts["Hugging Face"]).update(byte_limit=120_000, is_stalling=is_stalling)
    hosts["ModelScope"].supports_ranges = supports_ranges
    assert_weights_load()
    assert hosts["ModelScope"].list_ranges() == ["bytes=120000-"]


def test_host_that_always_disconnects_and_cannot_resume_fails(hosts):
    vars(select_host(hosts, "ModelScope")).update(byte_limit=120_000, supports_ranges=False)
    assert "ModelScope: transfer interrupted at byte 120,000" in get_error_message()


def test_server_errors_are_retried(hosts):
    select_host(hosts, "AI Studio").error_statuses = [503, 502]
    assert_weights_load()


@pytest.mark.parametrize("byte_limit", [None, 120_000])
@pytest.mark.parametrize(
    "transform",
    [lambda data: data[::-1], lambda data: data * 2, lambda data: data[:-1], lambda _: b"<html>Sign in</html>"],
    ids=["corrupt", "oversized", "truncated", "portal"],
)
def test_incorrect_content_is_replaced_from_another_host(hosts, transform, byte_limit):
    corrupt_routes(hosts["Hugging Face"], transform)
    hosts["Hugging Face"].byte_limit = byte_limit
    hosts["AI Studio"].routes.clear()
    hosts["Baidu BOS"].routes.clear()
    assert_weights_load()


@pytest.mark.parametrize("byte_limit", [None, 120_000])
def test_incorrect_content_is_never_stored(hosts, byte_limit, tmp_path):
    for host in hosts.values():
        corrupt_routes(host)
        host.byte_limit = byte_limit
    assert get_error_message().count("SHA-256 is") == 4
    assert list(tmp_path.rglob("inference.*")) == []


def test_corrupt_cached_file_is_downloaded_again(hosts):
    (weights.fetch_weights(print).recognizer / "inference.onnx").write_bytes(bytes(300_000))
    assert_weights_load()
    assert count_requests(hosts) == [5, 0, 0, 0]


def test_archive_member_paths_are_not_used(hosts, tmp_path, monkeypatch):
    publish_models(hosts, CONTENTS, monkeypatch, {"../unexpected": b"1", str(tmp_path / "unexpected"): b"2"})
    select_host(hosts, "Baidu BOS")
    assert_weights_load()
    assert list(tmp_path.rglob("unexpected")) == []


def test_archive_members_are_verified(hosts, tmp_path, monkeypatch):
    publish_models(hosts, CONTENTS, monkeypatch, {"other/inference.onnx": b"incorrect"})
    select_host(hosts, "Baidu BOS")
    assert "contains no inference.onnx with SHA-256" in get_error_message()
    assert list(tmp_path.rglob("inference.*")) == []


def test_hugging_face_cache_is_used_if_it_matches(hosts, tmp_path):
    for model, files in zip(weight_manifest.MODELS, CONTENTS, strict=True):
        snapshot = tmp_path / "hub" / f"models--PaddlePaddle--{model.name}" / "snapshots" / ("a" * 40)
        snapshot.mkdir(parents=True)
        for name, content in files.items():
            blob = snapshot.parents[1] / pin_content(name, content).sha256
            blob.write_bytes(content)
            (snapshot / name).symlink_to(blob)
    assert assert_weights_load() == []
    assert count_requests(hosts) == [0, 0, 0, 0]
    blob.write_bytes(b"corrupt")
    assert_weights_load()
    assert count_requests(hosts) == [2, 0, 0, 0]


def test_failure_notice_lists_each_host_with_its_cause_and_the_remedy(hosts, monkeypatch):
    monkeypatch.setattr(download, "READ_TIMEOUT", 0.5)
    hosts["Hugging Face"].response_delay = INDEFINITE_DELAY
    hosts["ModelScope"].error_statuses = [403]
    corrupt_routes(hosts["AI Studio"], lambda _: b"<html>")
    hosts["Baidu BOS"].server_close()
    notices = []
    perceiver = Perceiver(notify=notices.append)
    assert not perceiver.has_ocr and not perceiver.has_ocr
    _, notice = notices
    assert "Hugging Face: no data for 0.5 s; ModelScope: HTTP 403; " in notice
    assert "AI Studio: inference.onnx has 6 bytes, expected 300,000; Baidu BOS: " in notice
    assert "refused" in notice and "HF_ENDPOINT" in notice and "--ocr-models" in notice


def test_without_a_network_no_timeout_is_awaited(hosts, monkeypatch):
    def fail_lookup(*_args, **_kwargs):
        raise socket.gaierror("name resolution failed")

    monkeypatch.setattr(download, "CONNECT_TIMEOUT", INDEFINITE_DELAY)
    monkeypatch.setattr(download, "RETRY_DELAYS", (INDEFINITE_DELAY,))
    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
    assert get_error_message().count("name resolution failed") == 4


def test_blocked_dns_lookup_ends_at_the_connect_timeout(hosts, monkeypatch):
    release_event = threading.Event()
    monkeypatch.setattr(download, "STAGGER_DELAY", 0)
    monkeypatch.setattr(download, "CONNECT_TIMEOUT", 0.5)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_args, **_kwargs: release_event.wait() and [])
    assert get_error_message().count("no connection within 0.5 s") == 4
    release_event.set()


def test_unwritable_cache_directory_is_named(hosts, tmp_path):
    (tmp_path / "cache").write_text("a regular file")
    assert f"could not be written to {tmp_path / 'cache'}" in get_error_message()


def test_concurrent_processes_download_once(hosts, start_process):
    hub = select_host(hosts, "Hugging Face")
    hub.response_delay = INDEFINITE_DELAY
    processes = [start_process(), start_process()]
    assert sorted(process.stdout.readline().split()[0] for process in processes) == ["Downloading", "Waiting"]
    hub.release_event.set()
    assert [process.wait() for process in processes] == [0, 0]
    assert assert_weights_load() == []
    assert len(hub.request_headers) == 4


def test_ctrl_c_exits_while_every_host_is_blocked(hosts, start_process):
    for host in hosts.values():
        host.response_delay = INDEFINITE_DELAY
    process = start_process()
    assert wait_until(lambda: hosts["Hugging Face"].request_headers, 60)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == -signal.SIGINT


@pytest.mark.parametrize("thread", ["main", "daemon"])
def test_ctrl_c_removes_the_terminal_progress_bar_and_the_next_start_resumes(hosts, start_process, thread, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    hub = select_host(hosts, "Hugging Face")
    hub.byte_limit, hub.is_stalling = 120_000, True
    primary, secondary = os.openpty()
    with os.fdopen(primary, "rb", buffering=0) as terminal:
        process = start_process(thread, stderr=secondary)
        os.close(secondary)
        output = b""
        while b"120.0/600.0 kB" not in output:
            output += terminal.read(4096)
        process.send_signal(signal.SIGINT)
        while b"\x1b[?25h" not in output:  # the escape sequence that shows the cursor
            output += terminal.read(4096)
        assert process.wait(20) == -signal.SIGINT
    assert process.stdout.read() == "Downloading the OCR weights (1 MB, once).\n"
    hub.byte_limit, hub.is_stalling = None, False
    assert_weights_load()
    assert hub.list_ranges() == ["bytes=120000-"]
