"""A trace that lacks events says so first, and gives nothing that rests on them."""

import pytest

from modelprofile.report.summary import headline, summarise
from tests.reports import ids, report_of
from tests.trace_builder import H100, inputs, rank_of, steps_of

DEVICE_SIDE = ("kernel", "cuda_driver", "cuda_runtime")


def whole_trace(count=5):
    def step(trace):
        for _ in range(10):
            trace.compute(1000, "aten::cudnn_convolution")
            trace.compute(1000, **inputs([4096, 4096], [4096, 16384]))
        trace.wait("modelprofile::wait")

    return steps_of(step, count, device=H100)


def without(categories, start=0.0, end=1.0, count=5):
    trace = whole_trace(count)
    low, high = (int(share * len(trace.events)) for share in (start, end))
    trace.events[low:high] = [event for event in trace.events[low:high] if event["cat"] not in categories]
    return trace


def test_the_whole_trace_has_rates_and_no_finding(tmp_path):
    report = report_of(whole_trace().save(tmp_path / "trace.json"))
    assert ids(report) == [] and report.workers[0].roofline.modelled_share == 0.5


@pytest.mark.parametrize(
    "trace",
    [
        without(["kernel"]),
        without(["kernel"], end=0.5),
        without(DEVICE_SIDE),
        without(DEVICE_SIDE, start=0.4),
        without(DEVICE_SIDE, start=0.4, end=0.6),
        without(DEVICE_SIDE, start=0.5, count=1),
    ],
    ids=["launches only", "half dropped", "host only", "buffers full", "a step lost", "buffers full in the only step"],
)
def test_missing_kernels_come_first_and_leave_no_rate(tmp_path, trace):
    report = report_of(trace.save(tmp_path / "trace.json"))
    summary, (worker,) = summarise(report), report.workers
    assert (ids(report), summary.bottleneck) == (["KernelsMissing"], "KernelsMissing")
    assert (worker.roofline, summary.gpu_busy_percent, {row.tflops for row in worker.operators}) == (None, None, {None})


def test_arithmetic_on_the_host_after_the_last_kernel_is_no_loss(tmp_path):
    trace = whole_trace(count=1)
    for _ in range(50):
        with trace.span("aten::add"):
            trace.spend(1)
    assert ids(report_of(trace.save(tmp_path / "trace.json"))) == []


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6, 0.9])
def test_a_file_cut_short_is_neither_healthy_nor_host_bound(tmp_path, share):
    trace = whole_trace()
    trace.events.sort(key=lambda event: event["cat"] in DEVICE_SIDE)  # As Kineto orders them.
    (tmp_path / "trace.json").write_bytes(trace.text()[: int(share * len(trace.text()))])
    report = report_of(tmp_path / "trace.json")
    assert ids(report) == ["TraceDamaged"] and headline(report).startswith("TraceDamaged")
    assert report.workers[0].roofline is None


def test_a_rank_that_lost_its_kernels_is_no_straggler(tmp_path):
    ranks = [rank_of(rank, 3, slow_rank=2) for rank in range(3)]
    ranks[0].events = [event for event in ranks[0].events[:20] if event["cat"] == "kernel"] + [
        event for event in ranks[0].events if event["cat"] != "kernel"
    ]
    report = report_of(*(trace.save(tmp_path / f"{rank}.json") for rank, trace in enumerate(ranks)))
    assert [(each.id, each.ranks) for each in report.findings] == [("KernelsMissing", [0]), ("Straggler", [2])]


def test_device_events_that_are_not_understood_are_named(tmp_path):
    trace = whole_trace()
    for event in trace.events:
        event["cat"] = "abacus_work" if event["cat"] in DEVICE_SIDE else event["cat"]
    report = report_of(trace.save(tmp_path / "trace.json"))
    assert ids(report) == ["KernelsMissing"] and "abacus_work" in report.notes[0]
