import shlex

from tests.status_rules import argo_health


def test_a_regression_fails_the_sync_until_the_limit_or_the_model_changes(here):
    def judged(name, phase, reason):
        status = here.finished(name)
        assert (status["phase"], status["reason"]) == (phase, reason), status["message"]
        return status

    against_old = {"maxSlowdownPercent": 50, "baseline": {"profile": "old"}}
    here.run("new", "sleeping", {"seconds": 0.06}, budget=against_old)
    here.run("gate", "sleeping", {"seconds": 0.02}, budget={"maxSlowdownPercent": 50})
    here.explains("new", "Failed", "BaselineUnusable", "old does not exist")
    here.run("old", "sleeping", {"seconds": 0.02})
    here.wait("new", phase="Pending", reason="BaselinePending")
    job = here.wait("new", phase="Failed", reason="BudgetExceeded")["jobName"]
    assert argo_health(here.profile("new")) == "Degraded" and here.event("new", "BudgetExceeded")
    assert here.report(here.wait("new"))["workers"]
    here.edit("new", budget={"maxSlowdownPercent": 900})
    assert judged("new", "Succeeded", "Completed")["jobName"] == job
    here.edit("new", budget={"maxLatencyP99Ms": 1000})
    assert "needs 100 calls" in judged("new", "Failed", "BudgetExceeded")["message"]
    here.edit("new", budget={"maxLatencyP50Ms": 1})
    assert "over the limit of 1" in judged("new", "Failed", "BudgetExceeded")["message"]

    assert "sets the baseline" in judged("gate", "Succeeded", "Completed")["message"]
    here.edit("gate", model={"kwargs": {"seconds": 0.06}})
    status = judged("gate", "Failed", "BudgetExceeded")
    assert "second measurement" in status["message"] and here.report(status)["budget"]["reason"] == "BudgetExceeded"
    assert [(run["number"], run["phase"]) for run in status["history"]] == [
        (3, "Failed"),
        (2, "Failed"),
        (1, "Succeeded"),
    ]
    command = shlex.split(status["message"].rpartition("grew: ")[2])
    assert command[-2:] == ["gate@1", "gate@3"] and "Untraced p50" in here.plugin(*command[2:]).stdout
    here.edit("gate", budget={"baseline": {"run": 3}})
    assert judged("gate", "Succeeded", "Completed")["jobName"] == status["jobName"]
    assert "BudgetExceeded" not in here.plugin("report", "gate").stdout


def test_tuning_has_onnx_runtime_and_shows_in_the_wide_table(here):
    inputs = [{"partOf": "batch", "name": name, "shape": [4, 16]} for name in ("left", "right")]
    model, tuning = {"factory": "/code/tunable.py:Classifier", "inputs": inputs}, {"enabled": True, "batchSizes": [4]}
    here.run("p", model=model, tuning=tuning, pod={"resources": {"limits": {"cpu": 1}}})
    summary = (status := here.succeeded("p"))["summary"]
    assert summary["bestSetting"] == "onnx-runtime" and summary["speedup"] > 1
    assert {"tuned.py", "model.onnx"} <= {file.name for file in (here.results(status) / "tuned").iterdir()}
    assert f" {summary['speedup']:g} " in here.kubectl("get", "modelprofiles", "--output=wide")
