import gzip
import io
import json
import shutil
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch_tb_profiler.profiler.data import RunProfileData
from torch_tb_profiler.profiler.run_generator import RunGenerator

from hack.cluster.kubectl import wait_for
from modelprofile.analysis.analyze import analyze
from modelprofile.api.hardware import Gpu, GpuSample, Hardware
from modelprofile.api.report import Report
from modelprofile.report.page import render_page
from modelprofile.report.tensorboard_events import Scalars, write_events
from modelprofile.report.tensorboard_memory import choose_runs
from modelprofile.report.tensorboard_scalars import find_scalars
from modelprofile.report.trace_files import write_trace_files
from modelprofile.report.unannounced import announce_all
from tests.commands import modelprofile, only_run
from tests.reports import report_of
from tests.tensorboard_http import OURS, STOCK, serving
from tests.trace_builder import TENSOR_GEMM, rank_of, steps_of, training_step

# Enough of Google Charts for the plugin's page to start.
CHARTS = """
const anything = new Proxy(function () {}, { get: () => anything, apply: () => anything, construct: () => anything });
google = { charts: { load() {}, setOnLoadCallback: (start) => setTimeout(start) }, visualization: anything };
"""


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


def add(run, logdir, name):
    """A copy that shows its name, and appears whole."""
    copy = shutil.copytree(run, logdir / ".new")
    report = Report.model_validate_json((copy / "report.json").read_bytes())
    (copy / "report.html").write_text(render_page(report.model_copy(update={"name": name})))
    return copy.rename(logdir / name)


def test_the_command_opens_on_our_tab_which_follows_the_folder(run, page, tmp_path):
    for name in ("2001", "2002", "2003"):
        add(run, tmp_path, name)
    (tmp_path / "2001" / "rank1.pt.trace.json.gz").write_bytes(b"")
    command = [sys.executable, "-m", "kubectl_modelprofile", "tensorboard", tmp_path.name, "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path.parent, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            page.goto(url)
            tab = page.frame_locator("iframe[src*=modelprofile]")
            choice, title = tab.get_by_label("Run"), tab.frame_locator("iframe").locator("h1")
            expect(title).to_have_text("2003", timeout=30_000)
            expect(tab.frame_locator("iframe").locator("section").first).to_contain_text("InputBound")
            assert page.request.get(urljoin(url, "data/plugin/modelprofile/report?run=../in")).status == 404

            entries = page.evaluate("history.length")
            for name in ("2001", "2002"):
                choice.select_option(name)
                expect(title).to_have_text(name)
            assert page.evaluate("history.length") == entries
            page.goto(urljoin(url, "data/environment"))
            page.go_back()
            expect(title).to_have_text("2002", timeout=30_000)
            expect(choice).to_have_value("2002")

            shutil.rmtree(tmp_path / "2002")
            expect(title).to_have_text("2003", timeout=30_000)
            expect(choice.locator("option")).to_have_text(["2003", "2001"])

            page.get_by_text("pytorch_profiler").first.click()
            profiler = page.frame_locator("iframe[src*=pytorch_profiler]")
            expect(profiler.locator("body")).to_contain_text("cannot load from www.gstatic.com", timeout=30_000)
            unreadable = "cannot read the trace: 2001/rank1.pt.trace.json.gz"
            expect(profiler.locator("body")).to_contain_text(unreadable, timeout=30_000)
            assert page.blocked == ["https://www.gstatic.com/charts/loader.js"]
            profiler.get_by_role("link", name="The ModelProfile tab").click()
            expect(title).to_be_visible()
            page.errors = [error for error in page.errors if "google is not defined" not in str(error)]

            page.route("**/charts/loader.js", lambda route: route.fulfill(body=CHARTS, content_type="text/javascript"))
            page.goto(urljoin(url, "?online#pytorch_profiler"))
            expect(profiler.frame_locator("iframe").get_by_text("Workers")).to_be_visible(timeout=30_000)
            expect(profiler.locator("body")).to_contain_text(unreadable)
            expect(profiler.locator("body")).not_to_contain_text("gstatic")
        finally:
            process.terminate()


def test_the_command_refuses_a_folder_without_results(tmp_path):
    assert "no results folder" in modelprofile("tensorboard", tmp_path, expect=2).stderr


def claim_size(run, mebibytes):
    """gzip ends with the unpacked size."""
    for trace in run.glob("*.pt.trace.json.gz"):
        trace.write_bytes(trace.read_bytes()[:-4] + (mebibytes << 20).to_bytes(4, "little"))
    return run


def test_runs_are_chosen_by_the_size_of_their_traces(run, tmp_path):
    sizes = {"huge": 200, "newest": 50, "second": 50, "third": 50, "fourth": 50, "oldest": 1}
    runs = {name: claim_size(add(run, tmp_path, name), size) for name, size in sizes.items()}
    choice = choose_runs(runs, 2 << 30)
    assert choice.runs == ["newest", "second", "third"]
    assert choice.left_out == {
        "huge": "the traces need about 3,100 MiB, and TensorBoard has 2,048 MiB of memory",
        **dict.fromkeys(("fourth", "oldest"), "TensorBoard has 2,048 MiB of memory, which newer runs fill"),
    }
    choice = choose_runs({str(number): run for number in range(11)}, 2 << 30)
    assert choice.left_out == {"10": "it holds only the 10 newest runs"}


def test_a_new_run_of_24_ranks_takes_the_place_of_an_old_one(run, tmp_path):
    add(run, tmp_path, "2001")
    many = shutil.copytree(run, tmp_path / ".many")
    for rank in range(2, 24):
        shutil.copyfile(many / "rank0.pt.trace.json.gz", many / f"rank{rank}.pt.trace.json.gz")
    # So large that it just fits alone.
    old = tmp_path / "2001" / "rank0.pt.trace.json.gz"
    old.write_bytes(gzip.compress(gzip.decompress(old.read_bytes()) + b" " * (11 << 20), 1))
    with serving(OURS, tmp_path, "--memory-mib=500") as board:
        assert board.runs(1) == ["2001"]
        many.rename(tmp_path / "2002")
        wait_for(lambda: board.runs(1) == ["2002"], "the new run")
        assert len(board.profiler("workers", run="2002", view="Overview")) == 24
        assert "Distributed" in board.profiler("views", run="2002")
        assert board.profiler("left-out") == {"TensorBoard has 500 MiB of memory, which newer runs fill": ["2001"]}
        assert board.get("plugin/modelprofile/runs") == ["2002", "2001"]


def test_the_plugin_reads_our_copy_of_unusual_gpu_traces(tmp_path):
    gpu_only, amd = steps_of(training_step), steps_of(training_step)
    gpu_only.events = [event for event in gpu_only.events if event["cat"] == "kernel"]
    for event in amd.events:
        args = event["args"]
        args.pop("device", None)
        if "correlation" in args:
            args["External id"] = args.pop("correlation")
        if "Device Type" in args:
            args["Device Type"] = 6
    profiles = {}
    for name, trace in {"gpu": gpu_only, "amd": amd}.items():
        report = Report(name=name, created_at=datetime.now(UTC))
        (tmp_path / "traces").mkdir(exist_ok=True)
        analyze([trace.save(tmp_path / f"{name}.json")], report, partial(write_trace_files, tmp_path))
        announce_all(tmp_path)
        data = RunProfileData.parse(name, None, str(tmp_path / f"{name}.pt.trace.json.gz"), str(tmp_path))
        profiles[name] = RunGenerator(name, None, data).generate_run_profile()
        step = report.workers[0].elapsed_us / (len(report.workers[0].steps) or 1)
        assert profiles[name].overview["performance"][0]["value"] == pytest.approx(step, abs=1)
    assert profiles["amd"].get_memory_curve()["metadata"]["devices"] == ["GPU0"]
    operators = {row["name"]: row for row in profiles["amd"].operation_table_by_name["data"]}
    assert operators["aten::mm"]["device_self_duration"] == 4 * 6000


def test_an_event_file_is_what_tensorboards_own_writer_makes(tmp_path):
    steps = [Scalars(step, 1.5e9, {"Step (ms)/é" * 20: 0.1, "b": 0}) for step in (1, 300, 2**40, -1)]
    write_events(tmp_path / "ours", 1.4e9, steps)
    theirs = io.BytesIO()
    RecordWriter(theirs).write(Event(wall_time=1.4e9, file_version="brain.Event:2").SerializeToString())
    for each in steps:
        summary = {"value": [{"tag": tag, "simple_value": value} for tag, value in each.values.items()]}
        RecordWriter(theirs).write(Event(wall_time=each.time, step=each.step, summary=summary).SerializeToString())
    assert (tmp_path / "ours").read_bytes() == theirs.getvalue()


def test_only_the_tensorboard_command_needs_tensorboard(run, tmp_path):
    hide = "import sys; sys.modules.update(dict.fromkeys(['tensorboard', 'torch_tb_profiler', 'werkzeug']))"
    program = [sys.executable, "-c", f"{hide}; from kubectl_modelprofile.main import main; sys.exit(main())"]
    subprocess.run([*program, "analyze", run, "--output", tmp_path], check=True, capture_output=True)
    assert len(list(only_run(tmp_path).glob("*tfevents*"))) == 1
    refused = subprocess.run([*program, "tensorboard", tmp_path], capture_output=True, text=True)
    assert refused.returncode == 2 and "extra [tensorboard]" in refused.stderr


def scalars_by_tag(report):
    tags = defaultdict(list)
    for scalars in find_scalars(report):
        for tag, value in scalars.values.items():
            tags[tag].append((scalars.step, round(value, 1)))
    return tags


def test_scalars_keep_repeated_steps_and_put_ranks_in_one_chart(tmp_path):
    report = report_of(*(rank_of(rank, 8, 7).save(tmp_path / f"r{rank}.json") for rank in range(8)))
    tags = scalars_by_tag(report)
    assert {tag.partition("/")[2] for tag in tags} == {"mean step, by rank", "mean of ranks"}
    assert tags["Compute (ms)/mean step, by rank"] == [(rank, 7 if rank == 7 else 4) for rank in range(8)]
    assert tags["Compute (ms)/mean of ranks"] == [(step, 4.4) for step in (1, 2, 3, 4)]

    del report.workers[1:]
    report.workers[0].steps *= 2
    samples = [GpuSample(time=0, phase="Benchmark", step=3, power_watts=watts) for watts in (100, 300)]
    report.hardware = Hardware(gpus=[Gpu(node=0, index=0, samples=samples)])
    tags = scalars_by_tag(report)
    assert tags["Compute (ms)/r0, counted from 1"] == [(step, 4) for step in range(1, 9)]
    assert tags["GPU power (W)/benchmark steps, node 0 GPU 0"] == [(3, 200)]
