"""publish on what a recorder with a GPU would leave."""

import pytest

from modelprofile.api.run import VERDICT_BYTES, Verdict
from modelprofile.report.summary import summarise
from tests.trace_builder import steps_of, training_step


@pytest.mark.parametrize("step", [lambda trace: trace.compute(10, lost=True), lambda trace: trace.load_batch(10)])
def test_a_gpu_run_without_kernels_fails(publish_trace, step):
    assert publish_trace(steps_of(step).text()).failure.reason == "KernelsMissing"


def test_a_trace_that_a_full_disk_cut_short_is_no_success(publish_trace):
    assert publish_trace(steps_of(training_step).text()[:-500]).failure.reason == "PublishFailed"


def test_the_summary_fits_a_termination_message(publish_trace):
    summary = summarise(publish_trace(steps_of(training_step).text()))
    assert (summary.bottleneck, summary.gpu_busy_percent, summary.operators[0].name) == ("InputBound", 68.7, "aten::mm")
    message = Verdict(reason="Completed", message="界" * 2000, summary=summary).to_termination_message()
    assert len(message.encode()) <= VERDICT_BYTES
    assert Verdict.model_validate_json(message).summary.bottleneck == "InputBound"
