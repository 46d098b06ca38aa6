"""publish on what a recorder with a GPU would leave."""

import math

import pytest

from modelprofile.api.run import VERDICT_BYTES, Verdict
from modelprofile.report.summary import summarise
from profiler_runner.recorder.benchmark import Timings
from profiler_runner.recorder.contract import CpuCounters, HardwareSamples
from tests.trace_builder import steps_of, training_step


@pytest.mark.parametrize("step", [lambda trace: trace.compute(10, lost=True), lambda trace: trace.load_batch(10)])
def test_a_gpu_run_without_kernels_fails(publish_trace, step):
    assert publish_trace(steps_of(step).text()).failure.reason == "KernelsMissing"


def test_a_trace_that_a_full_disk_cut_short_is_no_success(publish_trace):
    assert publish_trace(steps_of(training_step).text()[:-500]).failure.reason == "PublishFailed"


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_recording_that_is_not_valid_is_no_success(publish_trace, value):
    benchmark = Timings([0.1, 0.1], 0.2, 1).describe(1, 0)
    benchmark.latency_ms.p99 = value
    failure = publish_trace(steps_of(training_step).text(), benchmark=benchmark).failure
    assert failure.reason == "PublishFailed" and "rank0.json" in failure.message and "p99" in failure.message


def test_samples_that_are_not_valid_are_left_out_with_a_note(publish_trace):
    report = publish_trace(steps_of(training_step).text(), HardwareSamples([], [CpuCounters(math.nan, 1, 1, 1)]))
    assert not report.failure and not report.hardware and "hardware.json is not valid" in report.notes[0]


def test_the_summary_fits_a_termination_message(publish_trace):
    summary = summarise(publish_trace(steps_of(training_step).text()))
    assert (summary.bottleneck, summary.gpu_busy_percent, summary.operators[0].name) == ("InputBound", 68.7, "aten::mm")
    message = Verdict(reason="Completed", message="界" * 2000, summary=summary).to_termination_message()
    assert len(message.encode()) <= VERDICT_BYTES
    assert Verdict.model_validate_json(message).summary.bottleneck == "InputBound"
