import gzip
import json
import subprocess
import sys

import pytest
import torch
import yaml

from modelprofile.analysis.findings.notes import PEAKS_TOO_LOW
from tests.commands import QUICK, ROOT, analyze, factory, manifest, modelprofile, only_run, run

RESNET18_FLOPS = 3.63e9
no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


@no_gpu
def test_arenas_config_gives_a_whole_results_folder(tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    subprocess.run([sys.executable, ROOT / "examples/resnet18/resnet.py", folder / "resnet18.pt"], check=True)
    config = json.loads((ROOT / "examples/resnet18/config.json").read_text()) | {"model_path": "resnet18.pt"}
    (folder / "config.json").write_text(json.dumps(config))
    done = modelprofile("run", folder / "config.json", cwd=tmp_path)
    assert "No GPU is available here" in done.stderr and "p50" in done.stdout

    results = only_run(tmp_path / "results")
    names = {str(path.relative_to(results)) for path in results.rglob("*.*") if "tfevents" not in path.name}
    assert names == {
        "report.json",
        "report.html",
        "steps.csv",
        "workload.log",
        "rank0.pt.trace.json.gz",
        "traces/rank0.trace.json.gz",
    }
    assert json.loads(gzip.decompress((results / "traces/rank0.trace.json.gz").read_bytes()))["traceEvents"]
    report = json.loads((results / "report.json").read_text())
    (worker,) = report["workers"]
    assert (report["formatVersion"], report["findings"], worker["gpuBusyUs"], len(worker["steps"])) == (1, [], None, 5)
    assert next(row["calls"] for row in worker["operators"] if row["name"] == "aten::conv2d") == 5 * 20
    latency = report["benchmark"]["latencyMs"]
    assert latency["min"] <= latency["p50"] <= latency["p90"] <= latency["max"]
    assert analyze(results) == report

    # A shared machine can run at half its speed for all of the second in which its peaks are measured.
    roofline, peak = worker["roofline"], report["environment"]["peaks"]["float32Tflops"]
    assert roofline["matrixFlops"] == pytest.approx(5 * RESNET18_FLOPS, rel=0.01)
    assert (roofline["peaksSource"], roofline["peaks"]["float32Tflops"]) == ("measured", peak)
    assert peak > RESNET18_FLOPS / latency["mean"] / 1e9 / 2
    assert ("floorUs" in roofline) != (PEAKS_TOO_LOW in report["notes"])
    given = analyze(results, "--peak-tflops", "float32=100", "--peak-bandwidth", "1e9")["workers"][0]["roofline"]
    assert given["floorUs"] == pytest.approx(5 * RESNET18_FLOPS / 100e6, rel=0.03)


def test_the_schedule_counts_steps_across_cycles(tmp_path):
    report = run(tmp_path, model=factory("linear"), profiler={"wait": 2, "active": 2, "repeat": 2, "withStack": True})
    (worker,) = report["workers"]
    assert [step["step"] for step in worker["steps"]] == [3, 4, 8, 9]
    assert worker["modules"][0]["name"] == "Linear_0"
    assert (report["benchmark"]["calls"], report["benchmark"]["batchSize"]) == (10, 4)


def test_inputs_of_every_dtype_arrive_in_order(tmp_path):
    dtypes = [
        "int64",
        "int32",
        "int16",
        "int8",
        "uint8",
        "bool",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
    ]
    inputs = [{"dtype": dtype, "shape": [2, 3]} for dtype in dtypes]
    assert "failure" not in run(tmp_path, model=factory("expecting", inputs, dtypes=dtypes))


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({"model": factory("failing_to_build")}, "ModelLoadFailed", "no such layer"),
        ({"model": factory("linear", [{"name": "x", "shape": [4, 15]}])}, "InvalidInput", "x float32[4, 15]"),
        ({"model": factory("failing_later")}, "WorkloadFailed", "ZeroDivisionError"),
        ({"model": factory("failing_later", how="segfault")}, "WorkloadFailed", "Segmentation fault"),
        ({"model": factory("failing_later", how="exit")}, "WorkloadFailed", "before it was done"),
        ({"model": factory("running_out_of_gpu_memory")}, "GpuOutOfMemory", "smaller batch"),
        ({"model": factory("hanging"), "timeoutSeconds": 3}, "TimedOut", "Raise timeoutSeconds"),
    ],
)
def test_a_failed_run_says_why_and_keeps_its_log(tmp_path, spec, reason, words):
    report = run(tmp_path, expect=1, **spec)
    assert report["failure"]["reason"] == reason and words in report["failure"]["message"]
    assert (only_run(tmp_path / "results") / "workload.log").read_text()


def test_a_late_failure_keeps_the_benchmark(tmp_path):
    report = run(tmp_path, expect=1, model=factory("failing_when_traced"))
    assert report["failure"]["reason"] == "WorkloadFailed" and report["benchmark"]["calls"] == 10


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (yaml.safe_dump(manifest(model=factory("linear"), gpu=1)), "spec.gpu: unknown field"),
        (yaml.safe_dump(manifest(model={"path": "absent.pt", "inputs": [{"shape": [1]}]})), "holds profile.yaml"),
        (yaml.safe_dump_all([manifest(), manifest()]), "2 objects of kind ModelProfile"),
        ("spec: [", "cannot parse"),
    ],
)
def test_bad_input_gets_one_line_and_no_results(tmp_path, content, words):
    (tmp_path / "profile.yaml").write_text(content)
    done = modelprofile("run", "profile.yaml", expect=2, cwd=tmp_path)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "results").exists()


def test_a_manifest_saved_on_windows_among_other_objects_runs(tmp_path):
    documents = [{"kind": "Namespace"}, manifest(model=factory("linear"), output={"path": "out"}, **QUICK), None]
    (tmp_path / "profile.yaml").write_text(yaml.safe_dump_all(documents), encoding="utf-16", newline="\r\n")
    modelprofile("run", tmp_path / "profile.yaml")
    assert (only_run(tmp_path / "out") / "report.json").exists()
