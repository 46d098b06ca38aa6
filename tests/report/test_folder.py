import csv
import gzip
import json

import pytest

from modelprofile.analysis.reading import pieces
from modelprofile.report.folder import new_results_folder
from modelprofile.report.unannounced import unannounced
from modelprofile.storage import Location
from tests.commands import analyze, modelprofile, only_run
from tests.trace_builder import steps_of, training_step


def test_a_folder_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="full"), new_results_folder(Location(tmp_path), "run") as folder:
        (folder / "report.json").touch()
        raise OSError("full")
    assert list(tmp_path.iterdir()) == []


def test_results_are_never_overwritten(tmp_path):
    with new_results_folder(Location(tmp_path), "run") as folder:
        (folder / "report.json").write_text("first")
    with pytest.raises(OSError), new_results_folder(Location(tmp_path), "run") as folder:
        (folder / "report.json").write_text("second")
    assert (only_run(tmp_path) / "report.json").read_text() == "first"


def test_tensorboard_cannot_find_an_unfinished_file(tmp_path):
    with new_results_folder(Location(tmp_path), "run") as folder:
        for name in ("a.pt.trace.json.gz", "events.out.tfevents.1"):
            unannounced(folder / name).touch()
        assert [*tmp_path.rglob("*.pt.trace.json*"), *tmp_path.rglob("*tfevents*")] == []
    assert (tmp_path / "run" / "a.pt.trace.json.gz").exists()


def test_a_damaged_trace_is_stored_as_valid_json(tmp_path):
    trace = steps_of(training_step, count=pieces.BLOCK_BYTES // 1500)
    (tmp_path / "bad.json").write_bytes(trace.text().replace(b"aten::relu", b'a "b" \xff')[:-300])
    modelprofile("analyze", tmp_path / "bad.json", "--output", tmp_path / "out")
    stored = json.loads(gzip.decompress((only_run(tmp_path / "out") / "traces" / "bad.trace.json.gz").read_bytes()))
    assert len(trace.events) - 3 <= len(stored["traceEvents"]) < len(trace.events)
    assert 'a "b" \ufffd' in {event["name"] for event in stored["traceEvents"]}
    assert "TraceDamaged" in [finding["id"] for finding in analyze(tmp_path / "out")["findings"]]


def test_steps_csv_has_each_step_and_no_formula(tmp_path):
    modelprofile("analyze", steps_of(training_step).save(tmp_path / "=cmd().json"), "--output", tmp_path / "out")
    rows = list(csv.DictReader((only_run(tmp_path / "out") / "steps.csv").read_text().splitlines()))
    assert [(row["worker"], row["step"], row["computeUs"]) for row in rows] == [
        ("'=cmd()", step, "8000.0") for step in "1234"
    ]
