import gzip
import json

import pytest

from modelprofile.analysis.errors import TraceError
from modelprofile.analysis.reading import pieces, reader
from tests.reports import by_name, ids, report_of
from tests.trace_builder import TraceBuilder, steps_of, training_step

TRACE = steps_of(training_step, rank=3, world_size=4)


@pytest.fixture(params=[700, 1 << 20], ids=["many pieces", "one piece"])
def read(request, monkeypatch, tmp_path):
    monkeypatch.setattr(pieces, "BLOCK_BYTES", request.param)

    def read(content):
        (tmp_path / "trace.json").write_bytes(content)
        return report_of(tmp_path / "trace.json")

    return read


def rewritten(change):
    document = json.loads(TRACE.text())
    for event in document["traceEvents"]:
        change(event)
    return json.dumps(document).encode()


def as_in_2021(event):
    old = {"cpu_op": "Operator", "user_annotation": "Operator", "kernel": "Kernel", "gpu_memcpy": "Memcpy"}
    event["cat"] = (old | {"cuda_runtime": "Runtime", "cuda_driver": "Runtime"}).get(event["cat"], event["cat"])
    event |= {"tid": str(event["tid"]), "ts": int(event["ts"]) + 1_620_000_000_000_000}


def as_on_rocm(event):
    event["args"] |= {key: str(event["args"][key]) for key in ("bytes", "stream") if key in event["args"]}


@pytest.mark.parametrize(
    "content",
    [
        TRACE.text(indent=4),
        TRACE.text(separators=(",", ":")),
        TRACE.text(sort_keys=True),
        TRACE.text(indent=1).replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + TRACE.text(),
        gzip.compress(TRACE.text()),
        gzip.compress(TRACE.text()[:999]) + gzip.compress(TRACE.text()[999:]),
        json.dumps({"traceEvents": TRACE.events, **TRACE.header}).encode(),
        rewritten(as_in_2021),
        rewritten(as_on_rocm),
        rewritten(lambda event: event["args"].update(extra=[{"name": '},{"ph":'}, {"name": "x"}])),
    ],
    ids=[
        "indented",
        "compact",
        "sorted",
        "crlf",
        "bom",
        "gzip",
        "members",
        "metadata-last",
        "2021",
        "rocm",
        "lookalikes",
    ],
)
def test_every_spelling_gives_the_same_report(read, content):
    plain, other = read(TRACE.text()), read(content)
    other.workers[0].started_at = plain.workers[0].started_at
    assert (other.workers, other.findings) == (plain.workers, plain.findings)
    assert other.workers[0].rank == 3


def test_reading_in_parallel_changes_nothing(read, monkeypatch):
    alone = read(TRACE.text())
    monkeypatch.setattr(reader, "count_shares", lambda *_: 3)
    assert read(TRACE.text()).workers == alone.workers


@pytest.mark.parametrize(
    ("label", "shown"),
    [(b'say "hi"', 'say "hi"'), (b"C:\\data\\x", "C:\\data\\x"), (b"caf\xe9", "caf\ufffd"), (b"a\nb", "a\nb")],
)
def test_a_label_that_breaks_the_json_is_repaired(read, label, shown):
    report, clean = read(TRACE.text().replace(b"aten::relu", label)), read(TRACE.text())
    assert by_name(report.workers[0].operators)[shown].calls == 4
    assert report.workers[0].steps == clean.workers[0].steps
    assert "No event is missing" in next(each.evidence for each in report.findings if each.id == "TraceDamaged")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_trace_cut_short_keeps_what_came_before(read, pack):
    content = pack(steps_of(training_step, count=40).text())
    report = read(content[: len(content) * 3 // 4])
    assert "TraceDamaged" in ids(report) and report.workers[0].cut_short
    assert 20 <= len(report.workers[0].steps) < 40


def test_an_event_that_lost_its_time_does_not_stretch_the_trace(read):
    report = read(rewritten(lambda event: event.update(ts=0) if event["name"] == "elementwise_kernel" else None))
    assert "TraceDamaged" in ids(report)
    assert report.workers[0].traced_us == read(TRACE.text()).workers[0].traced_us


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no list of traceEvents"),
        (b"PK\x03\x04", "does not start with a JSON object"),
        (b'{"model_name": "x"}', "no list of traceEvents"),
        (b'{"traceEvents": []}', "no operators"),
        (b'{"traceEvents": [{"ph": "X", "args": {"a": ' + b"[" * 2_000_000, "nested too deeply"),
        (b'{"traceEvents": [{"cat": "kernel", "args": {"bytes": 18446744073709551615}}]}', "64 bits"),
    ],
    ids=["empty", "zip", "other-json", "no-events", "deep", "huge-number"],
)
def test_what_is_no_trace_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(TraceError, match=cause):
        read(content)


def test_shapes_that_are_nested_too_deeply_are_refused(read):
    marked = rewritten(
        lambda event: event["args"].update({"Input Dims": "deep"}) if event["name"] == "aten::mm" else None
    )
    with pytest.raises(TraceError, match="nested too deeply"):
        read(marked.replace(b'"deep"', b"[" * 40_000 + b"]" * 40_000))


def test_size_limits_are_enforced_without_reading_everything(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.write(TRACE.text())
        file.truncate(pieces.MAX_UNPACKED_BYTES + 1)
    with pytest.raises(TraceError, match="more than 16 GiB"):
        report_of(tmp_path / "huge.json")
    (tmp_path / "bomb.json.gz").write_bytes(gzip.compress(b"{") + gzip.compress(b" " * (16 << 20)) * 300)
    with pytest.raises(TraceError, match="hold no event"):
        report_of(tmp_path / "bomb.json.gz")


def test_cycles_of_one_profiler_make_one_worker(tmp_path):
    later = TraceBuilder()
    later.spend(10**7)
    with later.step():
        training_step(later)
    files = steps_of(training_step).save(tmp_path / "w.1.pt.trace.json"), later.save(tmp_path / "w.2.pt.trace.json")
    (worker,) = report_of(*files).workers
    assert len(worker.steps) == 5 and by_name(worker.operators)["aten::mm"].self_gpu_us == 5 * 6000


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_a_bare_list_of_events_is_a_trace(read, ending):
    report = read(json.dumps(TRACE.events, indent=1).encode() + ending)
    assert (report.workers[0].steps, ids(report)) == (read(TRACE.text()).workers[0].steps, ids(read(TRACE.text())))


@pytest.mark.parametrize(("runtime", "kernel"), [("xpu_runtime", "kernel"), ("mtia_runtime", "mtia_ccp_events")])
def test_other_accelerators_are_read(read, runtime, kernel):
    categories = {"cuda_runtime": runtime, "cuda_driver": runtime, "kernel": kernel}
    report = read(rewritten(lambda event: event.update(cat=categories.get(event["cat"], event["cat"]))))
    assert by_name(report.workers[0].operators)["aten::mm"].self_gpu_us == 24000 and report.notes == []


def test_a_trace_whose_events_last_no_time_is_empty(read):
    with pytest.raises(TraceError, match="empty"):
        read(rewritten(lambda event: event.update(dur=0)))
