"""Each example that needs no cluster, with a shorter benchmark."""

import shutil
import subprocess
import sys

import pytest
import yaml

from tests.commands import ROOT, finding_ids, run

CHECKS = {
    "models/exported": lambda report: (
        report["environment"]["workload"] == "Inference on input0 int64[8, 64], input1 float32[8, 64]"
    ),
    "models/pickled": lambda report: report["benchmark"]["batchSize"] == 16,
    "models/weights": lambda report: (report["benchmark"]["concurrency"], report["benchmark"]["calls"]) == (4, 400),
    "models/training": lambda report: len(report["workers"]) == 2 and min(report["benchmark"]["training"].values()) > 0,
    "models/text": lambda report: "input_ids int64[4, 64], attention_mask" in report["environment"]["workload"],
    "models/image": lambda report: "pixel_values float32[1, 3, 224, 224]" in report["environment"]["workload"],
    "models/generation": lambda report: (
        0 < report["benchmark"]["generation"]["timeToFirstTokenMs"] < report["benchmark"]["latencyMs"]["max"]
        and report["benchmark"]["generation"]["tokensPerSecond"] == pytest.approx(4 * report["benchmark"]["throughput"])
    ),
    "models/tuning": lambda report: (
        report["tuning"]["best"]["outputsMatch"]
        and any("compile" in row["name"] and "speedup" in row for row in report["tuning"]["candidates"])
    ),
    "scripts/script": lambda report: "LoaderRestart" in finding_ids(report),
    "scripts/torchrun": lambda report: len(report["workers"]) == 2 and "LoaderRestart" not in finding_ids(report),
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("copy") / "examples")
    subprocess.run([sys.executable, folder / "models" / "tagger.py"], check=True)
    return folder


def test_no_example_is_left_out():
    found = {
        f"{path.parent.name}/{path.stem}"
        for kind in ("models", "scripts")
        for path in ROOT.glob(f"examples/{kind}/*.yaml")
    }
    assert found == CHECKS.keys()


@pytest.mark.parametrize("name", CHECKS)
def test_example(examples, name):
    file = examples / f"{name}.yaml"
    spec = yaml.safe_load(file.read_text())["spec"]
    if "script" in spec:
        spec["benchmark"] = {"requests": 45}
    report = run(file.parent, env={"CUDA_VISIBLE_DEVICES": ""}, **spec)
    assert report["workers"][0]["operators"] and CHECKS[name](report), report | {"workers": None}
