"""Whatever a file holds, it is refused with a cause, or gives results that are whole and add up."""

import gzip
import io
import json
from datetime import UTC, datetime
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from modelprofile.analysis.analyze import analyze
from modelprofile.analysis.compare import compare
from modelprofile.analysis.errors import TraceError
from modelprofile.api.report import Report
from modelprofile.report.step_files import write_steps_csv
from modelprofile.report.summary import summarise
from modelprofile.report.tensorboard_scalars import write_scalars
from modelprofile.report.terminal import show_report
from modelprofile.report.trace_files import write_trace_files
from tests.trace_builder import H100, inputs, steps_of, training_step


def small_trace():
    def step(trace):
        with trace.span("nn.Module: Net_0", "python_function"), trace.span("net.py(3): forward", "python_function"):
            training_step(trace)
            for operator in ("aten::bmm", "aten::_softmax", "aten::bmm", "aten::mul", "aten::add"):
                trace.compute(500, operator, **inputs([8, 64, 64], [8, 64, 64], strides=[[4096, 64, 1]] * 2))

    return steps_of(step, count=2, rank=0, world_size=2, device=H100).text()


def check_trace(content, folder):
    (folder / "traces").mkdir()
    (folder / "input.json").write_bytes(content)
    report = Report(name="any", created_at=datetime.now(UTC))
    try:
        analyze([folder / "input.json"], report, partial(write_trace_files, folder))
    except TraceError:
        return
    assert Report.model_validate_json(report.to_json()) == report
    for whole in (worker := report.workers[0], *worker.steps):
        assert whole.elapsed_us >= 0 and sum(whole.breakdown.parts().values()) == pytest.approx(whole.elapsed_us)
    assert compare(report, report).step is None or compare(report, report).step.change_us == 0
    assert (summarise(report).gpu_busy_percent or 0) <= 100
    show_report(report, Console(file=io.StringIO()))
    write_steps_csv(folder, report)
    write_scalars(folder, report)
    written = [*folder.glob("unannounced-zg.*"), *folder.glob("traces/*")]
    assert len(written) == 2 and all(
        "traceEvents" in json.loads(gzip.decompress(each.read_bytes())) for each in written
    )


edits = st.tuples(
    st.floats(0, 1), st.integers(0, 9), st.sampled_from([b"", *(bytes([c]) for c in b'"\\{}[],:-9e\xff')])
)


@given(st.lists(edits, min_size=1, max_size=4))
def test_damaged_bytes(tmp_path_factory, changes):
    content = small_trace()
    for where, removed, added in changes:
        at = int(where * len(content))
        content = content[:at] + added + content[at + removed :]
    check_trace(content, tmp_path_factory.mktemp("damaged"))


@pytest.mark.parametrize(("old", "new"), [(b'"ph": "X"', b'"ph": {}')])
def test_what_fuzzing_found(tmp_path, old, new):
    assert old in small_trace()
    check_trace(small_trace().replace(old, new, 1), tmp_path)


def test_two_traces_in_one_file_are_refused(tmp_path):
    (tmp_path / "both.json").write_bytes(small_trace() * 2)
    with pytest.raises(TraceError, match="more than one trace"):
        analyze([tmp_path / "both.json"], Report(name="any", created_at=datetime.now(UTC)))
