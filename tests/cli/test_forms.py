"""`run` and `submit` without a manifest."""

import json
import os
import pty
import subprocess
import sys

import pytest
import torch
import yaml
from torch.jit._script import script

from tests.commands import modelprofile, only_run

QUICKLY = ("--set", "benchmark.requests=10", "--set=gpus=0")
TRAINING = """
import logging, sys, torch
from net import build
print("epochs:", sys.argv[1:])
torch._logging.warning_once(logging.getLogger("torch._dynamo"), "torch has something to say")
model = build()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
while True:
    model(torch.ones(4, 16)).sum().backward()
    optimizer.step()
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "My Train_v2.py").write_text(TRAINING)
    (tmp_path / "train.py").write_text(TRAINING)
    (tmp_path / "net.py").write_text("import torch\ndef build():\n    return torch.nn.Linear(16, 2)\n")
    (tmp_path / "secrets_of_mine.py").write_text("TOKEN = 1\n")
    return tmp_path


def printed(*arguments, cwd, command="run"):
    return yaml.safe_load(modelprofile(command, "--dry-run", *arguments, cwd=cwd).stdout)


@pytest.mark.parametrize(
    ("arguments", "name", "spec"),
    [
        (
            ["My Train_v2.py", "--", "-n", "1"],
            "my-train-v2",
            {"script": {"command": ["python", "My Train_v2.py", "-n", "1"]}},
        ),
        (["--", "torchrun", "train.py"], "train", {"script": {"command": ["torchrun", "train.py"]}}),
        (["--hf", "a/B.5", "--tune"], "b-5", {"model": {"huggingFace": "a/B.5"}, "tuning": {"enabled": True}}),
        (
            ["m.pt", "--input", "1x3X8", "--input", "mask=-1,4:bool", "--input", "ids=real.pt"],
            "m",
            {
                "model": {
                    "path": "m.pt",
                    "inputs": [
                        {"shape": [1, 3, 8]},
                        {"name": "mask", "shape": [-1, 4], "dtype": "bool"},
                        {"name": "ids", "file": "real.pt"},
                    ],
                }
            },
        ),
        (
            ["net.py:build", "--input=2x16", "--set=model.inputs[0].dtype=float16", "--set=metadata.name=007"],
            "007",
            {"model": {"factory": "net.py:build", "inputs": [{"shape": [2, 16], "dtype": "float16"}]}},
        ),
    ],
)
def test_each_form_stands_for_a_manifest(project, arguments, name, spec):
    manifest = printed(*arguments, cwd=project)
    assert (manifest["kind"], manifest["metadata"], manifest["spec"]) == ("ModelProfile", {"name": name}, spec)


def test_set_reaches_any_field(project):
    (project / "p.yaml").write_text(modelprofile("run", "--dry-run", "--hf=a", "--set=gpus=2").stdout)
    fields = [
        *("runId=1.10", "gpus=null", "spec.profiler.withStack=true", r"pod.nodeSelector.nvidia\.com/gpu=yes"),
        *("pod.env.0.name=N", "pod.env.0.value=8", "tuning.batchSizes=[2, 4]", "model.kwargs=null"),
    ]
    assert printed("p.yaml", *(f"--set={field}" for field in fields), cwd=project)["spec"] == {
        "model": {"huggingFace": "a"},
        "runId": "1.10",
        "profiler": {"withStack": True},
        "pod": {"nodeSelector": {"nvidia.com/gpu": "yes"}, "env": [{"name": "N", "value": "8"}]},
        "tuning": {"batchSizes": [2, 4]},
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run absent.py", "no such file"),
        ("run train.py --hf a", "give one of"),
        ("run train.py --input 1x2", "a script makes its own inputs"),
        ("run m.pt --input 1by2", "as in 1x3x224x224"),
        ("run m.pt --input 1x2:long", "one of float16"),
        ("run train.py --set profiler.withStak=true", "withStak: unknown field"),
        ("run train.py --set withStack", "give FIELD=VALUE"),
        ("run train.py --set script.command[5]=x", "has 2 entries"),
        ("submit m.pt --input 1x2", "the cluster cannot read m.pt"),
    ],
)
def test_a_mistake_gets_one_line(project, arguments, words):
    (project / "m.pt").touch()
    errors = modelprofile(*arguments.split(), expect=2, cwd=project).stderr
    assert words in errors and errors.count("\n") == 1


def test_submit_sends_a_script_with_what_it_imports_and_no_more(project):
    code, profile = printed("train.py", "--", "--epochs=1", cwd=project, command="submit")["items"]
    assert sorted(code["data"]) == ["net.py", "train.py"]
    assert profile["spec"]["script"]["command"] == ["python", "/code/train.py", "--epochs=1"]
    assert profile["spec"]["volumes"] == [{"configMapName": code["metadata"]["name"], "mountPath": "/code"}]
    (project / "net.py").write_text("edited = True\n")
    assert printed("train.py", cwd=project, command="submit")["items"][0]["metadata"] != code["metadata"]
    _, launched = printed("--", "torchrun", "--standalone", "train.py", cwd=project, command="submit")["items"]
    assert launched["spec"]["script"]["command"] == ["torchrun", "--standalone", "/code/train.py"]
    on_a_claim = printed("/data/m.pt", "--input=1x2", "--data=models:/data", cwd=project, command="submit")
    assert on_a_claim["spec"]["model"]["path"] == "/data/m.pt"


def test_a_script_shows_its_own_output_and_not_torchs(project):
    done = modelprofile("run", "train.py", *QUICKLY, "--json", "--", "2", cwd=project)
    assert json.loads(done.stdout)["environment"]["stepSource"] == "Optimizer"
    assert "epochs: ['2']" in done.stderr and "something to say" not in done.stderr
    assert "something to say" in (only_run(project / "results") / "workload.log").read_text()


def test_on_a_terminal_a_models_progress_is_one_line(tmp_path):
    script(torch.nn.Linear(16, 2)).save(tmp_path / "model.pt")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "kubectl_modelprofile", "run", "model.pt", "--input", "3x16", *QUICKLY, "--json"]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert json.loads(done.stdout)["benchmark"]["batchSize"] == 3 and "Loading" in shown
    # What stays on the screen is what follows each line's last erasure.
    lines = [line.rpartition("\r\x1b[K")[2] for line in shown.split("\r\n")]
    assert [line.partition(":")[0] for line in lines if line] == ["Analysing", "Results"]


def test_kinetos_lines_go_only_to_the_log_and_the_scripts_own_are_shown(tmp_path):
    kineto = "ERROR:2027-01-08 10:30:43 26:26 DeviceProperties.cpp:56] gpuGetDeviceCount failed"
    program = f"print({kineto!r}); print('ERROR: no data'); raise SystemExit(1)"
    done = modelprofile("run", "--", sys.executable, "-c", program, cwd=tmp_path, expect=1)
    shown = done.stderr.splitlines()
    assert "ERROR: no data" in shown and kineto not in shown
    assert kineto in next(tmp_path.glob("results/*/workload.log")).read_text()
