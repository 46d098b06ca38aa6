"""The gate in the operator's pure core."""

import pytest

from modelprofile.api.budget import Baseline
from tests.control_plane.played import Played

LIMIT = {"maxSlowdownPercent": 10}


def gated(milliseconds=204, **baseline):
    profile = Played(budget=LIMIT | ({"baseline": baseline} if baseline else {}))
    assert "sets the baseline" in profile.finish(milliseconds)["message"]
    return profile


def test_small_slowdowns_do_not_add_up_unless_last_passing_is_asked_for():
    for profile, phases in ((gated(), ["Succeeded", "Failed", "Failed"]), (gated(lastPassing=True), ["Succeeded"] * 3)):
        assert [profile.run(milliseconds)["phase"] for milliseconds in (222, 235, 255)] == phases


def test_the_baseline_outlasts_history_and_moves_to_a_run_that_is_faster_beyond_noise():
    profile = gated(100)
    for milliseconds in (98, 108) * 6:
        assert profile.run(milliseconds)["baseline"]["number"] == 1
    faster = profile.run(80)["run"]["number"]
    status = profile.run(100)
    assert status["reason"] == "BudgetExceeded" and f"p@{faster} p@{faster + 2}" in status["message"]


def test_baseline_run_accepts_a_slowdown_for_good_and_starts_no_run():
    profile = gated(100)
    assert "set budget.baseline.run to 3" in profile.run(150)["message"]
    assert profile.edit(budget=LIMIT | {"baseline": {"run": 3}})["phase"] == "Succeeded" and profile.jobs_created == 3
    for milliseconds in (90, *[155] * 11):
        assert profile.run(milliseconds)["phase"] == "Succeeded"
    assert profile.run(160, budget=LIMIT)["phase"] == "Succeeded"
    assert profile.run(170)["phase"] == "Failed"


def test_baseline_run_refuses_a_run_without_a_result():
    profile = Played()
    profile.finish(reason="WorkloadFailed", exit_code=1)
    assert "p@1 failed (WorkloadFailed)" in profile.run(10, budget=LIMIT | {"baseline": {"run": 1}})["message"]
    assert profile.edit(budget=LIMIT | {"baseline": {"run": 7}})["reason"] == "BaselineUnusable"


@pytest.mark.parametrize(("second", "phase"), [(100, "Succeeded"), (130, "Failed")])
@pytest.mark.parametrize("budget", [LIMIT, {"maxLatencyP50Ms": 110}])
def test_a_run_over_the_limit_is_measured_once_more_before_it_fails(budget, second, phase):
    profile = gated(100)
    profile.edit(runId="new", budget=budget)
    status = profile.finish(130)
    assert "Failed" not in profile.phases and "Run 2 was over budget" in status["message"]
    status = profile.finish(second)
    assert (status["phase"], profile.jobs_created) == (phase, 3)
    assert "second measurement" in status["conditions"][-1]["message"]
    assert [run["reason"] for run in status["history"]][1:] == ["BudgetExceeded", "Completed"]


def test_neither_a_new_limit_nor_a_script_that_runs_to_its_end_is_measured_again():
    profile = gated(100)
    assert profile.edit(budget={"maxLatencyP50Ms": 1})["phase"] == "Failed" and profile.jobs_created == 1
    whole = Played(script={"command": ["train"], "runToEnd": True}, budget={"maxLatencyP50Ms": 1})
    assert whole.finish()["phase"] == "Failed" and whole.jobs_created == 1


def test_a_named_baseline_is_taken_once():
    old = Played("old")
    new = Played("new", old, budget=LIMIT | {"baseline": {"profile": "old"}})
    assert new.finish(100)["reason"] == "BaselinePending"
    old.finish(100)
    shipped = new.settle()
    assert shipped["phase"] == "Succeeded"
    old.edit(runId="again")
    assert new.settle() == shipped
    old.finish(50)
    assert new.settle() == shipped
    new.baseline = None
    assert new.settle() == shipped
    assert new.edit(budget={"maxSlowdownPercent": 5, "baseline": {"profile": "old"}})["phase"] == "Succeeded"
    new.baseline = old
    assert new.run(100)["phase"] == "Failed"


def test_a_named_baseline_that_is_over_its_own_budget_is_refused():
    old = Played("old", budget={"maxLatencyP50Ms": 1})
    old.run(100)
    new = Played("new", old, budget=LIMIT | {"baseline": {"profile": "old"}})
    status = new.finish(100)
    assert status["reason"] == "BaselineUnusable" and "old failed (BudgetExceeded)" in status["message"]


def naming(**baselines):
    played = {name: Played(name, budget=LIMIT | {"baseline": {"profile": other}}) for name, other in baselines.items()}
    for name, other in baselines.items():
        played[name].baseline = played[other]
    return list(played.values())


@pytest.mark.parametrize(
    ("baselines", "others"), [({"a": "b", "b": "a"}, "b"), ({"a": "b", "b": "c", "c": "a"}, "b, c")]
)
def test_profiles_that_name_each_other_do_not_wait_for_ever(baselines, others):
    statuses = [profile.finish() for profile in naming(**baselines)]
    assert {status["reason"] for status in statuses} == {"BaselineUnusable"}
    assert f"This profile and {others} wait for each other" in statuses[0]["message"]


def test_a_profile_outside_the_circle_is_told_that_its_baseline_failed():
    outside, inside, _ = naming(a="b", b="c", c="b")
    assert outside.finish()["reason"] == "BaselinePending"
    inside.finish()
    assert "b failed (BaselineUnusable)" in outside.settle()["message"]


def test_a_circle_in_which_one_has_passed_is_judged():
    old = Played("old")
    old.finish(100)
    new = Played("new", old, budget=LIMIT | {"baseline": {"profile": "old"}})
    new.finish(100)
    old.baseline = new
    assert old.edit(budget=LIMIT | {"baseline": {"profile": "new"}})["phase"] == "Succeeded"


def test_a_stored_baseline_comes_from_the_pod():
    profile = Played(budget=LIMIT | {"baseline": {"stored": True}})
    read = {"baseline": {"name": "folder", "folder": "folder", "timing": {"latencyP50Ms": 100}}}
    for _ in range(2):
        status = profile.finish(130, **read, baselineSource=Baseline(stored=True).digest())
    assert status["reason"] == "BudgetExceeded" and status["message"].endswith("p@folder p@2")
    assert profile.edit(budget={"maxSlowdownPercent": 50, "baseline": {"stored": True}})["phase"] == "Succeeded"
    assert profile.edit(budget=LIMIT | {"baseline": {"path": "other"}})["reason"] == "BaselineUnusable"


def test_a_run_is_told_its_baseline_for_its_page_and_for_keep_last():
    profile = gated(100)
    profile.run(105)
    profile.edit(runId="third", keepLast=1)
    info = profile.request.info
    assert (info.baseline.name, info.kept_folders, info.origin.number) == ("p@1", ["2027-1"], 3)


def test_an_upgrade_changes_no_verdict_and_takes_over_the_last_passing_run():
    profile = gated(100)
    profile.run(100)
    del profile.status["baseline"]
    profile.status["summary"] |= {"latencyP50Ms": 130}  # As the probe of the cores let pass.
    assert profile.settle()["phase"] == "Succeeded" and profile.jobs_created == 2
    assert profile.run(135)["baseline"]["number"] == 2
