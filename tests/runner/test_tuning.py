import json
import math
import runpy
import subprocess
import sys
import time

import pytest
import torch

from profiler_runner.recorder.speedup import speedup
from profiler_runner.recorder.tuning.outputs import output_error
from tests.commands import WORKLOADS, modelprofile, only_run, run
from tests.workloads.tunable import Classifier, Sensitive

# Two threads, so that one is a change; and no compiler, which would take most of the time.
SURROUNDINGS = {"OMP_NUM_THREADS": "2", "PATH": ""}
PAIR = [{"partOf": "batch", "name": name} for name in ("left", "right")]


def tunable(name, inputs=({"shape": [4, 16]},), **kwargs):
    return {"factory": f"{WORKLOADS}/tunable.py:{name}", "inputs": list(inputs), "kwargs": kwargs}


def tune(folder, model, expect=0, budget=None, **tuning):
    spec = {"model": model, "tuning": {"batchSizes": [4]} | tuning, "budget": budget}
    result = run(folder, "--tune", expect=expect, env=SURROUNDINGS, **spec)["tuning"]
    return result, {row["name"]: row for row in result["candidates"]}


def shown(folder):
    return " ".join(modelprofile("analyze", only_run(folder / "results")).stdout.split())


@pytest.fixture
def libraries_come_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)


def test_the_file_gives_the_gain_and_leaves_the_model_alone(tmp_path, monkeypatch, libraries_come_back):
    result, rows = tune(tmp_path, tunable("Sensitive", mishap="crash"), pricePerHour=3.6)
    best, results = result["best"], only_run(tmp_path / "results")
    assert (best["name"], best["outputsMatch"], best["batchSize"]) == ("bfloat16", True, 4)
    assert result["confirmed"] and not result["outOfTime"]
    assert 1 < best["speedupInterval"][0] <= best["speedup"] <= best["speedupInterval"][1]
    assert best["costPerMillion"] == pytest.approx(1000 / best["throughput"])
    assert rows["threads-1"]["verdict"] == "Crashed (Segmentation fault)."
    for row in list(rows.values())[1:]:
        assert "speedup" not in row or row["speedup"] == pytest.approx(row["originalP50Ms"] / row["latencyP50Ms"])
    assert "onnx-runtime, which needs onnxruntime" in result["notTried"]
    assert "compile, which needs a C++ compiler" in result["notTried"]

    # The model's cost is its sleep, so the gain shows without a clock.
    slept, model, inputs = [], Sensitive(), [torch.randn(4, 16)]
    monkeypatch.setattr(time, "sleep", slept.append)
    expected, tuned = model(*inputs), runpy.run_path(results / "tuned/tuned.py")
    exec(best["code"], pasted := {"model": model, "inputs": inputs})
    for changed in (tuned["load"](model), pasted["run"]):
        actual = changed(*inputs)
        assert torch.allclose(actual.float(), expected, atol=0.05) and not actual.requires_grad
        assert slept[0] / slept[-1] == pytest.approx(10)
    assert torch.equal(model(*inputs), expected)
    assert "Batch size: 4" in tuned["__doc__"] and f"Needs: torch {torch.__version__}" in tuned["__doc__"]

    assert "Traced step" in modelprofile("compare", results, results / "tuned").stdout
    assert "run = tuned.load(model)" in shown(tmp_path)


def test_a_change_that_spoils_the_outputs_is_shown_and_never_recommended(tmp_path):
    result, rows = tune(tmp_path, tunable("Sensitive", offset=1000, mishap="memory"))
    assert rows["bfloat16"]["speedup"] > 1 and rows["bfloat16"]["outputError"] > result["tolerance"]
    assert (rows["bfloat16"]["outputsMatch"], result["best"]["name"]) == (False, "original")
    assert rows["threads-1"]["verdict"] == "Ran out of memory beside the original."
    assert not (only_run(tmp_path / "results") / "tuned").exists()


def test_a_hang_is_one_row_and_a_search_cut_short_is_inconclusive(tmp_path):
    model = tunable("Sensitive", mishap="hang") | {"precision": "tf32"}
    result, rows = tune(tmp_path, model, timeLimitSeconds=25, batchSizes=list(range(5, 35)))
    assert rows["threads-1"]["verdict"] == "Did not finish in time."
    assert result["best"]["name"] == "original" and "original at batch 34" in result["outOfTime"]
    assert "Tuning is inconclusive" in shown(tmp_path) and "nothing faster" not in shown(tmp_path)


def test_a_winner_outlasts_the_deadline(tmp_path):
    result, _ = tune(tmp_path, tunable("HangsWhenLoadedAgain", marker=str(tmp_path / "marker")), timeLimitSeconds=22)
    assert (result["best"]["name"], result["confirmed"]) == ("bfloat16", False) and result["best"]["speedup"] > 1
    assert (only_run(tmp_path / "results") / "tuned/tuned.py").exists()


def test_an_original_that_fails_leaves_the_search_inconclusive(tmp_path):
    result, _ = tune(tmp_path, tunable("once", marker=str(tmp_path / "marker")))
    assert "best" not in result and "Tuning is inconclusive: the original could not be timed" in shown(tmp_path)


def test_a_candidate_that_crowds_the_original_out_costs_one_row(tmp_path):
    result, rows = tune(tmp_path, tunable("Crowded", marker=str(tmp_path / "marker")))
    assert rows["threads-1"]["verdict"] == "The original could not run beside it."
    assert result["best"]["name"] == "bfloat16" and "stoppedBy" not in result


def test_a_clear_loser_is_dropped_after_one_round(tmp_path):
    _, rows = tune(tmp_path, tunable("Sensitive", half_seconds=0.4))
    assert rows["bfloat16"]["verdict"] == "Slower." and rows["bfloat16"]["speedup"] < 1 / 3
    assert "speedupInterval" not in rows["bfloat16"] and "outputsMatch" not in rows["bfloat16"]


def test_a_model_file_runs_without_the_model_or_us(tmp_path):
    result, rows = tune(tmp_path, tunable("Classifier", [each | {"shape": [4, 16]} for each in PAIR]))
    assert result["best"]["name"] == "onnx-runtime" and result["best"]["topClassAgreement"] == 1
    for name in ("int8", "onnx-runtime-int8"):
        assert rows[name]["speedup"] > 1 and "without real inputs" in rows[name]["verdict"]

    torch.manual_seed(0)
    model, batch = Classifier(), {"right": torch.ones(4, 16), "left": torch.zeros(4, 16)}
    program = """
import json, sys, torch
sys.modules.update(dict.fromkeys(["modelprofile", "profiler_runner"]))
import tuned
run = tuned.load()
outputs = run({"right": torch.ones(4, 16), "left": torch.zeros(4, 16)})
print(json.dumps([outputs["logits"].flatten().tolist(), outputs["extras"][0].tolist(), outputs["extras"][1]]))
run({"right": torch.ones(1, 16), "left": torch.zeros(1, 16)})
"""
    folder = (only_run(tmp_path / "results") / "tuned").rename(tmp_path / "elsewhere")
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True)
    logits, expected = json.loads(done.stdout), model(batch)["logits"]
    assert logits == [pytest.approx(each.flatten().tolist(), abs=1e-5) for each in (expected, expected.sum(1))] + [None]
    assert "ValueError: This was tuned for the inputs" in done.stderr


@pytest.mark.parametrize("has_outlier", [False, True])
def test_int8_is_judged_on_all_real_samples(tmp_path, has_outlier):
    left, right = torch.randn(2, 40, 16, generator=torch.Generator().manual_seed(1))
    # One huge value, in a batch far from the first, leaves too few steps for the others.
    left[37, 0] = 300 if has_outlier else 0
    torch.save({"left": left, "right": right}, tmp_path / "real.pt")
    model = tunable("Classifier", [each | {"file": "real.pt"} for each in PAIR], without=["onnxruntime"])
    result, rows = tune(tmp_path, model | {"batchSize": 4}, tolerance=0.03)
    assert rows["int8"]["samplesCompared"] == 40 and 0.8 < rows["int8"]["topClassAgreement"] <= 1
    assert (result["best"]["name"] == "int8") == rows["int8"]["outputsMatch"] == (not has_outlier)


def test_the_best_setting_has_to_fit_the_budget(tmp_path):
    model = tunable("sleeping_per_sample") | {"mode": "Training"}
    result, rows = tune(tmp_path, model, goal="Throughput", batchSizes=[16, 400], budget={"maxLatencyP50Ms": 100})
    largest = next(row for row in rows.values() if row["batchSize"] == 400)
    assert largest["speedup"] > result["best"]["speedup"] > 1 and largest["verdict"] == "Outside the budget."
    assert largest["speedup"] == pytest.approx(largest["throughput"] / largest["originalThroughput"])
    assert result["best"]["batchSize"] == 16


def test_a_gain_inside_the_noise_has_an_interval_that_includes_none():
    gain, (low, high) = speedup([1.0] * 8, [0.5, 1.5] * 4)
    assert low < 1 < gain < high


@pytest.mark.parametrize(
    ("actual", "error"),
    [([1.0, 3.0], 0), ([1.1, 2.9], 0.1), ([1.0, math.nan], math.inf), ([1.0], math.inf)],
)
def test_output_error_is_relative_to_the_spread(actual, error):
    assert output_error([torch.tensor([1.0, 3.0])], [torch.tensor(actual)]) == pytest.approx(error, rel=1e-4)


def test_masked_values_do_not_hide_an_error_in_the_others():
    assert output_error([torch.tensor([1, 3, -1e9, -1e9])], [torch.tensor([3, 1, -1e9, -1e9])]) == pytest.approx(2)
    assert output_error([torch.tensor([1, 3, -math.inf])], [torch.tensor([1, 3, math.nan])]) == math.inf


def test_outputs_that_cannot_be_compared_do_not_match():
    assert output_error([], []) == output_error([torch.tensor([1, 2])], [torch.tensor([1, 3])]) == math.inf
