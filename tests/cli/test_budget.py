import json
import shlex
import subprocess
import sys

import pytest
import yaml

from kubectl_modelprofile.local.against import needs_more_turns
from profiler_runner.recorder.script.command import without_paths
from tests.commands import QUICK, factory, manifest, modelprofile, only_run

SCRIPT = """
import sys, time, torch
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
seconds = float(open(sys.argv[2]).read())
while True:
    model(torch.ones(8, 4)).sum().backward()
    time.sleep(seconds)
    optimizer.step()
"""


def write(file, model=None, **spec):
    file.write_text(yaml.safe_dump(manifest(**{**({"model": model} if model else {}), "gpus": 0, **QUICK, **spec})))
    return file


def report_in(output):
    return json.loads((only_run(output) / "report.json").read_text())


def follow_advice(errors):
    return modelprofile(*shlex.split(errors.rpartition("grew: ")[2])[1:]).stdout


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    modelprofile("run", write(folder / "p.yaml", factory("sleeping", seconds=0.02)), "--output", folder / "results")
    return folder / "results"


def test_stalls_that_leave_p50_alone_exit_3_keep_their_results_and_make_no_baseline(tmp_path, old):
    file = write(tmp_path / "p.yaml", factory("stalling", seconds=0.01, every=5, stall_seconds=0.15))
    errors = modelprofile("run", file, "--output", tmp_path / "new", "--baseline", old, expect=3).stderr
    assert "measured once more" in errors and "Throughput" in follow_advice(errors)
    assert report_in(tmp_path / "new")["budget"]["reason"] == "BudgetExceeded"
    for baseline, words in ((tmp_path / "new", "over its own budget"), ("absent", "does not exist"), ("", "empty")):
        assert words in modelprofile("run", file, "--baseline", baseline, expect=2, cwd=tmp_path).stderr


def test_a_run_that_was_slow_once_passes_at_its_second_measurement(tmp_path, old):
    file = write(tmp_path / "p.yaml", factory("slow_once", marker=str(tmp_path / "marker"), seconds=0.01))
    errors = modelprofile("run", file, "--output", tmp_path / "new", "--baseline", old).stderr
    assert "second measurement" in errors and report_in(tmp_path / "new")["benchmark"]["latencyMs"]["p50"] < 20


@pytest.mark.parametrize("flags", ["--json", "2>&1"])
def test_the_exit_status_outlasts_a_reader_that_leaves(tmp_path, flags):
    file = write(tmp_path / "p.yaml", factory("linear", [{"shape": [2, 16]}]), budget={"maxMemoryMiB": 1})
    command = f"{sys.executable} -m kubectl_modelprofile run {file} {flags} | true"
    assert subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=tmp_path).returncode == 3


def test_a_baseline_kept_in_the_output_stays_put(tmp_path):
    def profile(seconds, expect=0, **baseline):
        budget = {"maxSlowdownPercent": 60, "baseline": baseline or {"stored": True}}
        file = write(tmp_path / "p.yaml", factory("sleeping", seconds=seconds), budget=budget)
        return modelprofile("run", file, cwd=tmp_path, expect=expect).stderr

    assert "sets the baseline" in profile(0.02)
    first = only_run(tmp_path / "results").name
    assert f"WithinBudget: Against {first}" in profile(0.027)
    assert f"BudgetExceeded: Against {first}" in profile(0.038, expect=3)
    assert "does not exist" in profile(0.02, expect=2, path="absent")
    assert "over its own budget" in profile(0.02, expect=2, path=max((tmp_path / "results").iterdir()).name)


def test_against_times_two_models_in_turns(tmp_path):
    quick, slow = (write(tmp_path / f"{ms}.yaml", factory("sleeping", seconds=ms / 1000)) for ms in (10, 20))
    errors = modelprofile("run", slow, "--against", quick, "--output", tmp_path / "slower", expect=3).stderr
    assert f"Timed in turns with {quick}" in errors and "second measurement" in errors
    assert "aten::addmm" in follow_advice(errors) and errors.count("tracing") == 2
    report = report_in(tmp_path / "slower")
    assert report["workers"] and report["budget"]["baseline"]["timing"]["latencyP50Ms"] < 20
    assert "WithinBudget" in modelprofile("run", quick, "--against", slow, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("new", "goes_on"),
    [([1.0] * 15, True), ([1.0] * 16, False), ([1.2] * 16, False), ([0.8, 1.6] * 8, True), ([0.8, 1.6] * 32, False)],
)
def test_turns_go_on_while_noise_leaves_the_verdict_open(new, goes_on):
    assert needs_more_turns([1.0] * len(new), new, limit=10) == goes_on


def test_against_says_which_of_the_two_failed(tmp_path):
    good, bad = write(tmp_path / "good.yaml", factory("linear")), write(tmp_path / "bad.yaml", factory("failing_later"))
    errors = modelprofile("run", good, "--against", bad, cwd=tmp_path, expect=2).stderr
    assert f"{bad} failed (WorkloadFailed)" in errors
    assert "ZeroDivisionError" in modelprofile("run", bad, "--against", good, cwd=tmp_path, expect=1).stdout


def test_a_script_with_a_new_checkpoint_is_judged_by_a_baseline_and_in_turns(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    for version, seconds in (("v1", 0.04), ("v2", 0.01)):
        (tmp_path / f"{version}.pt").write_text(str(seconds))
        write(tmp_path / f"{version}.yaml", script={"command": ["python", "train.py", "--from", f"{version}.pt"]})
    errors = modelprofile("run", "v2.yaml", "--against", "v1.yaml", "--output=new", cwd=tmp_path).stderr
    assert "WithinBudget: Timed in turns" in errors and errors.count("Running v1.yaml") == 2
    before = only_run(tmp_path / "new") / "against"
    assert "WithinBudget" in modelprofile("run", "v2.yaml", "--baseline", before, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("--model /data/v1/m.pt", "--model s3://models/v2", True),
        ("--model=a.safetensors", "--model=b.safetensors", True),
        ("model.ckpt=v1", "model.ckpt=v2", True),
        ("--output_dir run1", "--output_dir run2", True),
        ("here", "there", True),
        ("-c 'python a.py --w a.pt'", "-c 'python a.py --w b.pt'", True),
        ("-c 'python /code/a.py --length 64'", "-c 'python /code/a.py --length 128'", False),
        ("--length 64", "--length 128", False),
        ("--scale=0.5", "--scale=0.25", False),
        ("--resume --half", "--resume --full", False),
        ("--gradient-checkpointing on", "--gradient-checkpointing off", False),
    ],
)
def test_only_paths_are_left_out_of_a_scripts_arguments(tmp_path, monkeypatch, old, new, is_same):
    monkeypatch.chdir(tmp_path)
    for folder in ("here", "there", "64", "128"):
        (tmp_path / folder).mkdir()
    assert (list(without_paths(shlex.split(old))) == list(without_paths(shlex.split(new)))) == is_same
