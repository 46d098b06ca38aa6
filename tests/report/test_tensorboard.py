import json
import shutil

import pytest
from playwright.sync_api import expect

from hack.cluster.kubectl import wait_for
from modelprofile.report.tensorboard_server import runs_that_fit
from tests.commands import modelprofile, only_run
from tests.tensorboard_http import OURS, STOCK, serving
from tests.trace_builder import TENSOR_GEMM, steps_of, training_step


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorboard")
    for rank in range(2):
        steps_of(training_step, rank=rank, world_size=2).save(folder / "in" / f"rank{rank}.json")
    modelprofile("analyze", folder / "in", "--output", folder / "out")
    return only_run(folder / "out")


def test_the_stock_plugin_agrees_with_the_report(run):
    worker = json.loads((run / "report.json").read_text())["workers"][0]
    with serving(STOCK, run.parent) as board:
        assert board.runs(1) == [run.name]
        theirs = board.operators(run.name, "rank0")
        on_gpu = {row["name"]: row["selfGpuUs"] for row in worker["operators"] if row["name"].startswith("aten::")}
        assert {name: theirs[name]["device_self_duration"] for name in on_gpu} == on_gpu
        steps, parts = board.mean_step(run.name, "rank0")
        assert steps == len(worker["steps"])
        assert parts["DataLoader"] == worker["breakdown"]["dataLoaderUs"] / steps
        assert parts["Communication"] == worker["breakdown"]["communicationUs"] / steps
        assert "Distributed" in board.profiler("views", run=run.name)
        kernels = board.profiler("kernel/table", run=run.name, worker="rank0", group_by="Kernel")["data"]["rows"]
        assert [row[1] for row in kernels if row[0].startswith(TENSOR_GEMM)] == ["Yes"]
        loading = wait_for(
            lambda: board.get("plugin/scalars/scalars", run=run.name, tag="Data loader (ms)/rank0"), "scalars"
        )
        assert [(step, round(value, 3)) for _, step, value in loading] == [(step, 5.002) for step in (1, 2, 3, 4)]


def test_our_tab_shows_the_report_offline(run, page):
    with serving(OURS, run.parent) as board:
        board.runs(1)
        page.goto(board.url)
        report = page.frame_locator("iframe").first.frame_locator("iframe")
        expect(report.locator("section").first).to_contain_text("InputBound", timeout=30_000)
        assert page.request.get(f"{board.url}/data/plugin/modelprofile/report?run=../in").status == 404


def test_only_the_newest_runs_that_fit_stay_loaded(run, tmp_path):
    def add(name):
        shutil.copytree(run, tmp_path / ".new").rename(tmp_path / name)

    for name in ("2001", "2002", "2003"):
        add(name)
    assert runs_that_fit(tmp_path, 400 << 20) == {}
    with serving(OURS, tmp_path, "--memory-mib=800") as board:
        assert board.runs(2) == ["2002", "2003"]
        add("2004")
        assert wait_for(lambda: "2004" in (runs := board.runs(2)) and runs, "the new run") == ["2003", "2004"]
        assert board.get("plugin/modelprofile/runs") == ["2004", "2003", "2002", "2001"]
