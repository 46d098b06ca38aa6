import math
import time

import pytest
import torch

from profiler_runner.recorder.speedup import speedup
from profiler_runner.recorder.tuning.outputs import output_error
from tests.commands import factory, modelprofile, only_run, run
from tests.workloads.models import Sensitive

# Two threads, so that one is a change; and no compiler, which would take most of the time.
SURROUNDINGS = {"OMP_NUM_THREADS": "2", "PATH": ""}


def tune(folder, model, expect=0, budget=None, **tuning):
    spec = {"model": model, "tuning": {"batchSizes": [4]} | tuning, "budget": budget}
    result = run(folder, "--tune", expect=expect, env=SURROUNDINGS, **spec)["tuning"]
    return result, {row["name"]: row for row in result["candidates"]}


def test_the_best_settings_code_gives_its_gain_and_its_trace_can_be_compared(tmp_path, monkeypatch):
    result, rows = tune(tmp_path, factory("Sensitive", mishap="crash"), pricePerHour=3.6)
    best = result["best"]
    assert (best["name"], best["outputsMatch"], best["batchSize"]) == ("bfloat16", True, 4)
    assert result["confirmed"]
    assert 1 < best["speedupInterval"][0] <= best["speedup"] <= best["speedupInterval"][1]
    assert best["costPerMillion"] == pytest.approx(1000 / best["throughput"])
    assert rows["bfloat16 + threads-1"]["verdict"] == "Crashed (Segmentation fault)."

    # The model's cost is its sleep, so the gain shows without a clock.
    slept, model, inputs = [], Sensitive(), [torch.randn(4, 16)]
    monkeypatch.setattr(time, "sleep", slept.append)
    expected, namespace = model(*inputs), {"model": model, "inputs": inputs}
    exec(best["code"], namespace)
    assert torch.allclose(namespace["run"](*inputs).float(), expected, atol=0.05)
    assert slept[0] / slept[1] == pytest.approx(10)

    results = only_run(tmp_path / "results")
    assert "Traced step" in modelprofile("compare", results, results / "tuned").stdout
    assert "model.to(torch.bfloat16)" in modelprofile("analyze", results).stdout


def test_a_change_that_spoils_the_outputs_is_shown_and_never_recommended(tmp_path):
    result, rows = tune(tmp_path, factory("Sensitive", offset=1000, mishap="memory"))
    assert rows["bfloat16"]["speedup"] > 1 and rows["bfloat16"]["outputError"] > result["tolerance"]
    assert (rows["bfloat16"]["outputsMatch"], result["best"]["name"]) == (False, "original")
    assert rows["threads-1"]["verdict"] == "Ran out of memory beside the original."


def test_a_hang_is_one_row_and_what_did_not_fit_is_listed(tmp_path):
    model = factory("Sensitive", mishap="hang") | {"precision": "tf32"}
    result, rows = tune(tmp_path, model, timeLimitSeconds=25, batchSizes=list(range(5, 35)))
    assert rows["threads-1"]["verdict"] == "Did not finish in time."
    assert result["best"]["name"] == "original" and "original at batch 34" in result["notTried"]


def test_the_best_setting_has_to_fit_the_budget(tmp_path):
    model = factory("sleeping_per_sample") | {"mode": "Training"}
    result, rows = tune(tmp_path, model, goal="Throughput", batchSizes=[16, 400], budget={"maxLatencyP50Ms": 100})
    largest = next(row for row in rows.values() if row["batchSize"] == 400)
    assert largest["speedup"] > result["best"]["speedup"] > 1 and largest["verdict"] == "Outside the budget."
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
