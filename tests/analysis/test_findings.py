"""Each finding on a planted fault, and on its cured twin."""

import threading
import time

import pytest
from torch._C._profiler import _RecordFunctionFast
from torch.profiler import ProfilerActivity, profile, schedule
from torch.utils.data import DataLoader, Dataset

from modelprofile.api.report import Environment
from modelprofile.report.summary import headline, summarise
from tests.reports import benchmark_of, ids, report_of
from tests.trace_builder import GIB, PLAIN_GEMM, TENSOR_GEMM, TraceBuilder, rank_of, steps_of


def input_bound(trace, cured):
    trace.load_batch(50 if cured else 8000)
    trace.compute(4000)


def launch_bound(trace, cured):
    graph = trace.call("cudaGraphLaunch") if cured else None
    for _ in range(200):
        if cured:
            trace.enqueue("tiny", 2, graph, not_before=trace.streams.get((0, 7), 0) + 1)
        else:
            trace.compute(2, "aten::add", "tiny")
            trace.spend(10)


def host_bound(trace, cured):
    trace.spend(100 if cured else 8000)
    trace.compute(4000)


def host_sync(trace, cured):
    for _ in range(5):
        trace.compute(1000)
        if not cured:
            trace.wait()
        trace.spend(600)


def slow_transfer(trace, cured):
    trace.upload(*((300, "Pinned") if cured else (4000, "Pageable")))
    trace.compute(4000)


def tensor_cores_unused(trace, cured):
    trace.compute(4000, kernel=TENSOR_GEMM if cured else PLAIN_GEMM)


def memory_pressure(trace, cured):
    trace.allocate((30 if cured else 76) * GIB, 78 * GIB)
    trace.compute(4000)


def exposed_communication(trace, cured):
    trace.compute(4000)
    trace.all_reduce(3000, after_compute=not cured)
    trace.wait()


def kernels_missing(trace, cured):
    trace.compute(4000)
    trace.compute(4000, lost=not cured)


FAULTS = {
    "InputBound": (input_bound, 0.5),
    "LaunchBound": (launch_bound, 0.87),
    "HostBound": (host_bound, 0.55),
    "HostSync": (host_sync, 0.38),
    "SlowTransfer": (slow_transfer, 0.5),
    "TensorCoresUnused": (tensor_cores_unused, 0.5),
    "MemoryPressure": (memory_pressure, 0),
    "ExposedCommunication": (exposed_communication, 0.43),
    "KernelsMissing": (kernels_missing, None),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_and_its_cure_is_not(tmp_path, name):
    workload, share = FAULTS[name]
    (finding,) = report_of(steps_of(lambda trace: workload(trace, False), 10).save(tmp_path / "fault.json")).findings
    assert (finding.id, finding.step_share) == (name, pytest.approx(share, abs=0.06))
    assert finding.fix and any(character.isdigit() for character in finding.evidence)
    assert ids(report_of(steps_of(lambda trace: workload(trace, True), 10).save(tmp_path / "cured.json"))) == []


def test_gaps_that_only_tracing_causes_are_not_launch_bound(tmp_path):
    path = steps_of(lambda trace: launch_bound(trace, False)).save(tmp_path / "trace.json")
    assert ids(report_of(path, benchmark=benchmark_of(0.42))) == []
    (finding,) = report_of(path, benchmark=benchmark_of(0.8)).findings
    assert (finding.id, finding.confidence, finding.step_share) == ("LaunchBound", "High", pytest.approx(0.5, abs=0.02))


def test_the_recorders_own_wait_is_not_the_models_fault(tmp_path):
    def step(trace, waiter):
        trace.spend(200)
        trace.compute(1000)
        trace.wait(waiter)

    assert ids(report_of(steps_of(lambda trace: step(trace, "aten::item")).save(tmp_path / "a.json"))) == ["HostSync"]
    assert ids(report_of(steps_of(lambda trace: step(trace, "modelprofile::wait")).save(tmp_path / "b.json"))) == []


@pytest.mark.parametrize(("used", "expected"), [(1, ["1 of 4 GPUs did any work."]), (4, [])])
def test_idle_gpus_are_counted(tmp_path, used, expected):
    trace = steps_of(lambda trace: [trace.compute(4000, device=device) for device in range(used)], gpus=4)
    environment = Environment(device="Test GPU", gpus=4, torch_version="2", threads=1)
    report = report_of(trace.save(tmp_path / "trace.json"), environment=environment)
    assert [finding.evidence for finding in report.findings] == expected


@pytest.mark.parametrize("slow_rank", [None, 0, 2])
def test_the_straggler_is_the_rank_that_the_others_wait_for(tmp_path, slow_rank):
    files = (rank_of(rank, 4, slow_rank).save(tmp_path / f"worker{3 - rank}.json") for rank in range(4))
    findings = report_of(*files).findings
    assert [(each.id, each.ranks) for each in findings] == ([] if slow_rank is None else [("Straggler", [slow_rank])])


class Samples(Dataset):
    def __init__(self, seconds):
        self.seconds = seconds

    def __len__(self):
        return 8

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return index


def slow_to_start(_):
    time.sleep(0.3)


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize(
    ("loader", "expected"),
    [
        (DataLoader(Samples(0.04)), ["InputBound"]),
        (DataLoader(Samples(0.15), num_workers=1, persistent_workers=True), ["InputBound"]),
        (DataLoader(Samples(0), shuffle=True), []),
        (DataLoader(Samples(0), shuffle=True, num_workers=1, worker_init_fn=slow_to_start), ["LoaderRestart"]),
        (
            DataLoader(Samples(0), shuffle=True, num_workers=1, worker_init_fn=slow_to_start, persistent_workers=True),
            [],
        ),
    ],
    ids=["slow", "slow workers", "quick", "restarting", "persistent"],
)
def test_real_loaders(tmp_path, loader, expected):
    with profile(
        activities=[ProfilerActivity.CPU], schedule=schedule(wait=2, warmup=1, active=12, repeat=1)
    ) as profiler:
        for _ in range(2):
            for batch in loader:
                batch.add(1)
                with _RecordFunctionFast("model::compute"):  # An operator, not a label.
                    time.sleep(0.04)
                profiler.step()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    assert ids(report_of(tmp_path / "trace.json")) == expected


def keep_score():
    return [threading.Event().wait(0.02) for _ in range(2)]


@pytest.mark.parametrize("with_stack", [False, True])
def test_slow_python_on_a_cpu_is_found_and_with_stacks_named(tmp_path, with_stack):
    with profile(schedule=schedule(wait=0, warmup=1, active=3, repeat=1), with_stack=with_stack) as profiler:
        for _ in zip(range(4), DataLoader(Samples(0.04)), strict=False):
            keep_score()
            profiler.step()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    evidence = {finding.id: finding.evidence for finding in report_of(tmp_path / "trace.json").findings}
    assert evidence["HostBound"].endswith(": keep_score." if with_stack else "this names the function.")
    assert evidence["InputBound"].endswith(": __getitem__." if with_stack else "this names the function.")


@pytest.mark.parametrize(("untraced_ms", "fixes"), [(2, ["Call fewer and larger operators"]), (1.1, [])])
def test_python_between_small_operators_counts_only_as_far_as_it_remains_untraced(tmp_path, untraced_ms, fixes):
    def step(trace):
        for _ in range(100):
            with trace.span("aten::add"):
                trace.spend(8)
            trace.spend(10)

    report = report_of(steps_of(step, gpus=0).save(tmp_path / "trace.json"), benchmark=benchmark_of(untraced_ms))
    assert [finding.fix.partition(":")[0] for finding in report.findings] == fixes


def test_visible_gpus_of_a_bare_trace_are_a_note(tmp_path):
    report = report_of(steps_of(lambda trace: trace.compute(4000), gpus=8).save(tmp_path / "trace.json"))
    assert (report.findings, summarise(report).bottleneck) == ([], "Compute")
    assert "1 of the 8 GPUs" in report.notes[0] and headline(report).startswith("No bottleneck found")


def test_a_copy_and_the_synchronisation_after_it_are_one_wait(tmp_path):
    def step(trace):
        for _ in range(5):
            trace.compute(1000)
            with trace.span("aten::item"):
                copy = trace.call("cudaMemcpyAsync", 1000)
                trace.enqueue("Memcpy DtoH (Device -> Pageable)", 1, copy, "gpu_memcpy")
                trace.call("cudaStreamSynchronize")
            trace.spend(600)

    assert "5 times a step" in report_of(steps_of(step).save(tmp_path / "trace.json")).findings[0].evidence


def test_a_sleeping_thread_is_never_the_culprit(tmp_path):
    trace = TraceBuilder(gpus=0)
    with trace.span("monitor.py(10): watch", "python_function"):
        for name, spent in (("train.py(5): prepare", 5000), ("train.py(9): decode", 3000)):
            with trace.span("aten::mm"):
                pass
            with trace.span(name, "python_function"):
                trace.spend(spent)
        with trace.span("aten::mm"):
            pass
    trace.events[0]["tid"] = 1
    assert report_of(trace.save(tmp_path / "trace.json")).findings[0].evidence.endswith("train.py(5): prepare.")


def test_work_that_is_queued_behind_untraced_kernels_is_not_the_hosts_fault(tmp_path):
    trace = TraceBuilder()
    trace.streams[0, 7] = trace.now + 8000
    with trace.step():
        trace.compute(4000)
    assert ids(report_of(trace.save(tmp_path / "trace.json"))) == []
