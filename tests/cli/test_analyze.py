import gzip
import json
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from modelprofile.analysis import archives
from modelprofile.report.sources import SourceError, load_report
from tests.commands import analyze, modelprofile, only_run
from tests.trace_builder import rank_of, steps_of, training_step


@pytest.fixture
def ranks(tmp_path):
    for rank in range(2):
        steps_of(training_step, rank=rank, world_size=2).save(tmp_path / "in" / f"host_{rank}.1700000.pt.trace.json.gz")
    (tmp_path / "in" / "config.json").write_text("{}")
    return tmp_path / "in"


def test_our_own_results_give_each_rank_once(ranks, tmp_path):
    modelprofile("analyze", ranks, "--output", tmp_path / "out")
    run = only_run(tmp_path / "out")
    stored = json.loads((run / "report.json").read_text())
    assert [worker["rank"] for worker in stored["workers"]] == [0, 1]
    for path in (run, run.parent, run / "report.json"):
        assert analyze(path) == stored


def test_a_folder_of_several_runs_is_not_mixed(ranks, tmp_path):
    for _ in range(2):
        modelprofile("analyze", ranks, "--output", tmp_path / "out")
    assert "there are 2 runs" in modelprofile("analyze", tmp_path / "out", expect=2).stderr


def test_a_file_named_twice_counts_once(ranks):
    assert len(analyze(ranks, next(ranks.glob("host_0*")))["workers"]) == 2


def test_bad_input_gets_one_line(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for path, cause in (
        (tmp_path / "absent", "does not exist"),
        (tmp_path, "no trace"),
        (tmp_path / "notes.txt", "not a Kineto"),
    ):
        done = modelprofile("analyze", path, expect=2)
        assert done.stdout == "" and cause in done.stderr and done.stderr.count("\n") == 1


def test_names_cannot_steer_the_terminal(tmp_path):
    trace = steps_of(lambda trace: trace.compute(1000, "[red]a\x1b[2J", "b\x9b\u202e"))
    shown = modelprofile("analyze", trace.save(tmp_path / "trace.json")).stdout
    assert "[red]a\\x1b[2J" in shown and not {"\x1b", "\x9b", "\u202e"} & set(shown)


def test_analysis_imports_no_extra(ranks, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "kubectl_modelprofile",
        "analyze",
        ranks,
        "--output",
        tmp_path / "out",
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported and not {"torch", "kopf", "torch_tb_profiler", "pandas"} & imported


def test_compare_puts_the_largest_change_a_step_first(tmp_path):
    def slower(trace):
        training_step(trace)
        trace.compute(3000, "aten::softmax", "softmax_kernel")
        trace.wait()

    paths = steps_of(training_step, 4).save(tmp_path / "a.json"), steps_of(slower, 9).save(tmp_path / "b.json")
    comparison = json.loads(modelprofile("compare", *paths, "--json").stdout)
    firsts = [
        (comparison[table][0]["name"], round(comparison[table][0]["changeUs"]))
        for table in ("categories", "operators", "kernels")
    ]
    assert firsts == [("Compute", 3000), ("aten::softmax", 3000), ("softmax_kernel", 3000)]
    assert "+3 ms" in modelprofile("compare", *paths).stdout


def test_a_trace_on_a_web_server(ranks):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=ranks)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, trace = f"http://127.0.0.1:{server.server_port}", next(ranks.glob("host_1*"))
        assert analyze(f"{address}/{trace.name}?signature=s3cret")["workers"] == analyze(trace)["workers"]
        assert "s3cret" not in modelprofile("analyze", f"{address}/absent.json?signature=s3cret", expect=2).stderr
        server.shutdown()


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_is_read_as_its_folder(ranks, tmp_path, form):
    archive = shutil.make_archive(tmp_path / "job", form, tmp_path, "in")
    assert load_report(archive).workers == load_report(str(ranks)).workers


def test_an_archive_writes_nothing_outside_its_folder_and_has_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        archive.writestr(f"../../{tmp_path}/escaped.json", steps_of(training_step).text())
    assert len(load_report(str(tmp_path / "job.zip")).workers) == 1 and not (tmp_path / "escaped.json").exists()
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(SourceError, match="holds more than"):
        load_report(str(tmp_path / "job.zip"))
    (tmp_path / "broken.tar.gz").write_bytes(b"no archive")
    assert "cannot be unpacked" in modelprofile("analyze", tmp_path / "broken.tar.gz", expect=2).stderr


def test_peaks_can_be_given(ranks):
    shown = modelprofile("analyze", ranks, "--peak-tflops", "float16=4", "--peak-bandwidth", "100").stdout
    assert "float16 4 TFLOP/s; 100 GB/s (given)" in shown and "18.7% of the peak, from 12 GFLOP a step" in shown
    for flag in ("--peak-tflops=half=4", "--peak-tflops=float16=fast", "--peak-bandwidth=0", "--peak-bandwidth=nan"):
        assert modelprofile("analyze", ranks, flag, expect=2).stderr.count("\n") == 1


def test_a_large_job_fits_a_screen_and_keeps_every_rank_in_the_folder(tmp_path):
    for rank in range(40):
        rank_of(rank, 40, slow_rank=23).save(tmp_path / "in" / f"rank{rank}.json")
    shown = modelprofile("analyze", tmp_path / "in", "--output", tmp_path / "out").stdout
    assert "wait for rank 23" in shown and "over 40 ranks" in shown and shown.count("\n") <= 40
    run = only_run(tmp_path / "out")
    stored = json.loads((run / "report.json").read_text())
    assert [len(worker["steps"]) for worker in stored["workers"]] == [4] * 40
    in_detail = {worker["rank"]: worker["shownAs"] for worker in stored["workers"] if worker["operators"]}
    assert in_detail == {0: "typical", 23: "Straggler"}
    assert stored["workers"][0]["collectives"][0]["waitUs"] == 4 * 3000
    assert (
        json.loads(gzip.decompress((run / "ranks/rank31.json.gz").read_bytes()))["operators"][0]["name"] == "aten::mm"
    )
    counts = [len(list(run.glob(pattern))) for pattern in ("ranks/*", "traces/*", "*.pt.trace.json.gz")]
    assert (counts, (run / "ranks.csv").read_text().count("\n")) == ([40, 40, 2], 41)
    assert analyze(run) == stored
