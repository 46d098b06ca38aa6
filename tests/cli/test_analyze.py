import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.commands import analyze, modelprofile, only_run
from tests.trace_builder import steps_of, training_step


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
