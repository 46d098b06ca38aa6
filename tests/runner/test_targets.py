"""The sidecar and the collector, with real torch processes."""

import json
import signal
import socket
import struct
import tempfile
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from hack.cluster.kubectl import wait_for
from modelprofile.report.summary import headline, summarise
from profiler_runner.recorder.codec import encode
from profiler_runner.recorder.target.messages import Answer, Order, Outcome
from profiler_runner.sidecar.capture import Capture
from profiler_runner.sidecar.invitation import read_invitation, read_order
from profiler_runner.sidecar.kineto import Client, Listener
from tests.commands import analyze, modelprofile
from tests.runner.live import PlayedPod, PlayedRun

INVITATION = {"address": "10.0.0.7", "port": 8471, "token": "a" * 32, "pod": "train-0", "expires": 2e9}


@pytest.fixture(scope="module")
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def pods(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # pytest's are too long for a socket's path.
    contents = {
        "train": ["slow_loader", "idle"],
        "small": ["slow_loader"],
        "own": ["own_profiler"],
        "shell": [],
        "server": ["frontend", "serving"],
    }
    pods = {name: PlayedPod(folder, name, workloads, stack) for name, workloads in contents.items()}
    wait_for(lambda: all(pods[name].steps() for name in ("train", "small", "own", "server")), "the jobs to start")
    return pods


@pytest.fixture(scope="module")
def runs(pods, stack, tmp_path_factory):
    """Side by side, since they mostly wait."""
    absent = PlayedPod(pods["train"].root.parent, "absent", [], stack)
    absent.sidecar.kill()
    settings = {
        "train": {"budget": {"maxLatencyP50Ms": 50}},
        "small": {"most_bytes": 1 << 20, "seconds": 30},
        "own": {},
        "shell": {},
        "server": {},
        "absent": {},
    }
    everyone = pods | {"absent": absent}
    return {
        name: PlayedRun(tmp_path_factory.mktemp(name), [everyone[name]], stack, **more)
        for name, more in settings.items()
    }


def call(run, method, path, token, length=2):
    connection = HTTPConnection("127.0.0.1", run.meeting["port"], timeout=10)
    connection.request(method, path, b"{}", {"Authorization": f"Bearer {token}", "Content-Length": str(length)})
    return connection.getresponse().status


def test_the_collector_takes_only_its_own_pods_calls_with_its_token(runs):
    run = runs["absent"]
    token, others = run.meeting["token"], runs["train"].meeting["token"]
    assert wait_for(lambda: call(run, "PUT", "/absent/0/1", others), "the collector") == 403
    assert call(run, "POST", "/absent", "") == 403
    assert call(run, "PUT", "/train/0/1", token) == call(run, "PUT", "/absent/../../plan.json", token) == 404
    assert call(run, "POST", "/absent", token, length=1 << 30) == 413
    assert call(run, "POST", "/absent", token) == 400
    assert not list(run.request.scratch.glob("traces/*"))


def test_a_running_job_gets_a_report_like_any_other(runs, pods):
    report = runs["train"].report()
    assert report.failure is None
    assert [worker.name for worker in report.workers] == [f"train_c0_pid{pods['train'].jobs[0].pid}"]
    (worker,) = report.workers
    # Each sleeps for 80 ms, so none is a part of a step.
    assert len(worker.steps) >= 3 and min(step.duration_us for step in worker.steps) >= 80_000
    assert any(operator.flops for operator in worker.operators)
    summary = summarise(report)
    assert (summary.bottleneck, summary.traced) == ("InputBound", True) and summary.latency_p50_ms >= 80
    assert "timings are traced ones" in headline(report)
    assert report.budget.reason == "BudgetExceeded" and "over the limit of 50" in report.budget.message
    assert report.untraced_step_us is None and report.hardware is None
    assert "timings are traced ones" in modelprofile("analyze", runs["train"].folder).stdout
    assert len(analyze(runs["train"].folder)["workers"][0]["steps"]) == len(worker.steps)
    pods["train"].assert_unharmed()


def test_a_servers_frontend_is_no_rank(runs, pods):
    report = runs["server"].report()
    for job in pods["server"].jobs:
        job.kill()
    assert [worker.name.split("_")[1] for worker in report.workers] == ["c1"]
    assert "server_c0" in headline(report) and summarise(report).latency_p50_ms is None


def test_the_sidecar_listens_on_no_port(runs, pods):
    connections = psutil.Process(pods["train"].sidecar.pid).net_connections("all")
    bound = {Path(each.laddr) for each in connections if not each.raddr and each.laddr}
    assert {path.name: path.exists() for path in bound} == {"dynolog": True, "answers": False}


@pytest.mark.parametrize(
    ("name", "reason", "words"),
    [
        ("own", "TargetNotTraceable", "The pod own has its own profiler running"),
        ("shell", "TargetNotTraceable", "The pod shell has no torch process"),
        ("absent", "TargetUnreachable", "NetworkPolicy"),
    ],
)
def test_each_way_of_failing_has_its_reason(runs, name, reason, words):
    failure = runs[name].report().failure
    assert failure.reason == reason and words in failure.message


def test_a_trace_is_shortened_to_fit_its_pod(runs, pods):
    report = runs["small"].report()
    if report.failure:  # The sample fell between two steps, and the bound in the pod held instead.
        assert "grew too large" in report.failure.message
    else:
        assert "instead of 30" in headline(report) and report.workers[0].traced_us < 10e6
    pods["small"].assert_unharmed()


def test_the_job_outlasts_a_dead_collector_a_crashed_sidecar_and_a_trace_too_large(runs, pods, stack, tmp_path_factory):
    for run in runs.values():
        run.process.wait(120)
    pods["own"].jobs[0].kill()
    train, small = pods["train"], pods["small"]
    abandoned, crashed = (PlayedRun(tmp_path_factory.mktemp("run"), [pod], stack) for pod in (train, small))
    waiting = {train: abandoned.process.terminate, small: small.sidecar.kill}
    while waiting:
        waiting.pop(wait_for(lambda: next(filter(PlayedPod.traces, waiting), None), "a trace to begin"))()
    assert crashed.report().failure.reason == "TargetUnreachable"
    small.start_sidecar()
    train.assert_unharmed()
    small.assert_unharmed()

    report = PlayedRun(tmp_path_factory.mktemp("run"), [train], stack, most_bytes=1000).report()
    assert "grew too large" in report.failure.message
    train.assert_unharmed()


def test_a_job_is_traced_after_its_sidecar_was_slow_to_answer(runs, pods, stack, tmp_path):
    sidecar = pods["train"].sidecar
    sidecar.send_signal(signal.SIGSTOP)
    time.sleep(3)
    sidecar.send_signal(signal.SIGCONT)
    assert PlayedRun(tmp_path, [pods["train"]], stack).report().failure is None


@pytest.mark.parametrize(("began", "outcome"), [(False, Outcome.MISSED), (True, Outcome.NOT_WRITTEN)])
def test_an_order_that_torch_dropped_is_told_from_a_trace_that_it_lost(tmp_path, began, outcome):
    client = Client(tmp_path, None, 7, time.monotonic(), time.monotonic())
    capture = Capture(client, Order(1, ["0"], 30, 1, 100, True, True))
    assert capture.config()
    client.is_profiling = began
    capture.follow()
    client.is_profiling, client.last_seen = False, time.monotonic() + 40
    capture.follow()
    capture.remove()
    assert capture.outcome is outcome


def test_a_job_that_ends_while_it_is_traced_is_named_and_ends_as_it_would_have(runs, pods, stack, tmp_path):
    pod = pods["small"]
    run = PlayedRun(tmp_path, [pod], stack, seconds=4)
    wait_for(lambda: "Tracing for 4 s" in pod.log.read_text() or run.process.poll(), "the order after any sample")
    assert run.process.poll() is None, run.report().failure
    time.sleep(4)
    pod.jobs[0].terminate()
    failure = run.report().failure
    assert failure.reason == "TargetUnreachable" and "The pod small ended" in failure.message
    if pod.jobs[0].wait(60) == -signal.SIGSEGV:
        pytest.xfail("torch crashes in ~ProfilerStateBase when a process exits while it is traced; see docs/live.md")
    assert pod.jobs[0].returncode == 0


def test_children_that_come_and_go_are_traced_only_on_request(stack, tmp_path_factory):
    pod = PlayedPod(Path(stack.enter_context(tempfile.TemporaryDirectory())), "ranks", ["restarting_launcher"], stack)
    wait_for(pod.steps, "the restarted rank", 120)
    assert "target.restartedChildren" in PlayedRun(tmp_path_factory.mktemp("a"), [pod], stack).report().failure.message
    asked = PlayedRun(tmp_path_factory.mktemp("b"), [pod], stack, target={"restartedChildren": True})
    assert len(asked.report().workers) == 1


def test_children_that_come_and_go_are_told_from_ranks(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    listener = Listener(folder)

    def ask(*pids):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as torch:
            torch.bind(address := str(folder / f"client{pids[0]}"))
            body = struct.pack(f"iiq{len(pids)}i", 3, len(pids), 0, *pids)
            torch.sendto(struct.pack("Q32s", len(body), b"req") + body, str(folder / "dynolog"))
            listener.answer(lambda _: "")
        return listener.clients[address]

    trainer, first_workers = ask(7, 1), [ask(pid, 7, 1) for pid in (10, 11, 12)]
    assert not any(each.is_helper for each in first_workers)
    for worker in first_workers:
        worker.last_seen -= 60
    listener.check_on_clients()
    assert ask(13, 7, 1).is_helper and not trainer.is_helper
    assert not (folder / "client10").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"address": "example.com"},
        {"address": "fe80::1"},
        {"address": 7},
        {"port": 22},
        {"port": "8471"},
        {"token": "a\r\nHost: b"},
        {"pod": "../x"},
        {"expires": None},
    ],
)
def test_the_sidecar_takes_only_an_address_and_plain_names(change):
    assert read_invitation(json.dumps(INVITATION | {"later": 1}).encode()).pod == "train-0"
    with pytest.raises(ValueError):
        read_invitation(json.dumps(INVITATION | change).encode())


@pytest.mark.parametrize("seconds", [61, 0, float("nan"), "2\nACTIVITIES_LOG_FILE=/model.pt"])
def test_the_sidecar_takes_only_a_bounded_order(seconds):
    def order(seconds):
        return encode(Answer(Order(1, ["0"], 3, seconds, 100, True, True))).encode()

    assert read_order(order(60)).seconds == 60
    with pytest.raises(ValueError):
        read_order(order(seconds))
