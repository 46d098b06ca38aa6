"""Schedules and reruns in the operator's pure core. The clock starts on 1 January 2027 at midnight."""

from datetime import datetime, timedelta

import pytest
from pydantic import ValidationError

from modelprofile.api.schedule import RERUN_ANNOTATION, next_tick
from modelprofile.api.spec import Spec
from tests.control_plane.played import Played
from tests.control_plane.test_runs import MODEL


def nightly(**spec):
    profile = Played(schedule="0 3 * * *", **spec)
    assert profile.finish()["nextRunTime"] == "2027-01-01T03:00:00Z"
    return profile


def test_each_tick_gives_one_run_which_the_budget_judges():
    profile = nightly(budget={"maxSlowdownPercent": 10})
    assert profile.plan.wake_at.hour == 3
    assert profile.wait(hours=3, seconds=-1)["run"]["number"] == 1
    assert "nextRunTime" not in profile.wait(seconds=1)
    assert profile.finish()["nextRunTime"] == "2027-01-02T03:00:00Z" and profile.jobs_created == 2
    profile.wait(days=1)
    profile.finish(20)
    assert profile.finish(20)["reason"] == "BudgetExceeded"
    profile.wait(days=1)
    assert profile.finish()["phase"] == "Succeeded" and profile.jobs_created == 5


def test_an_outage_of_many_ticks_gives_one_run():
    profile = nightly()
    profile.wait(days=9)
    assert profile.finish()["nextRunTime"] == "2027-01-10T03:00:00Z" and profile.jobs_created == 2


def test_so_does_one_in_which_a_run_ended():
    profile = Played(schedule="0 3 * * *")
    began = profile.now
    profile.now += timedelta(days=9)
    assert profile.finish(ended_at=began)["run"]["number"] == 2
    assert profile.finish()["phase"] == "Succeeded" and profile.jobs_created == 2


def test_ticks_during_a_run_are_skipped():
    profile = Played(schedule="* * * * *")
    profile.wait(minutes=5, seconds=30)
    assert profile.finish()["nextRunTime"] == "2027-01-01T00:06:00Z" and profile.jobs_created == 1


def test_a_node_whose_clock_is_behind_doubles_no_tick():
    profile = nightly()
    profile.wait(hours=3)
    assert profile.finish(ended_at=profile.now - timedelta(minutes=5))["nextRunTime"] == "2027-01-02T03:00:00Z"


def test_editing_or_resuming_a_schedule_starts_no_run():
    profile = Played()
    profile.finish()
    profile.wait(days=9)
    assert profile.edit(schedule="@daily", keepLast=3)["nextRunTime"] == "2027-01-11T00:00:00Z"
    assert profile.edit(timeZone="Asia/Kolkata")["nextRunTime"] == "2027-01-10T18:30:00Z"
    profile.edit(suspend=True)
    profile.wait(days=3)
    assert profile.edit(suspend=False)["nextRunTime"] == "2027-01-13T18:30:00Z"
    assert "nextRunTime" not in profile.edit(schedule=None, timeZone=None) and profile.jobs_created == 1


def test_each_new_value_of_the_annotation_gives_one_run_after_the_one_in_progress():
    profile = Played()
    profile.body["metadata"]["annotations"] = {RERUN_ANNOTATION: "1"}
    assert profile.settle()["run"]["number"] == 1
    assert profile.finish()["run"]["number"] == 2
    assert profile.finish()["phase"] == "Succeeded"
    del profile.body["metadata"]["annotations"]
    assert profile.settle()["phase"] == "Succeeded" and profile.jobs_created == 2


@pytest.mark.parametrize(
    ("after", "due"),
    [
        ("2027-03-27T12:00Z", "2027-03-28T01:00Z"),  # 02:30 does not come that night.
        ("2027-10-30T12:00Z", "2027-10-31T00:30Z"),
        ("2027-10-31T01:10Z", "2027-11-01T01:30Z"),  # 02:10 for the second time.
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles_a_night(after, due):
    assert next_tick("30 2 * * ?", "Europe/Berlin", datetime.fromisoformat(after)) == datetime.fromisoformat(due)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"schedule": "61 3 * * *"}, "bad minute"),
        ({"schedule": "0 0 30 2 *"}, "bad day-of-month"),
        ({"schedule": "* * * * * *"}, "pattern"),
        *(({"schedule": "@daily", "timeZone": zone}, "not a time zone") for zone in ("Mars", "Europe", "../x", "")),
    ],
)
def test_a_bad_schedule_is_named(spec, words):
    with pytest.raises(ValidationError, match=words):
        Spec.model_validate({"model": MODEL, **spec})


@pytest.mark.parametrize(
    ("before", "after", "jobs"),
    [
        ({"keepLast": 2}, {"keepLast": None}, 2),
        ({"keepLast": 2}, {"budget": {"maxSlowdownPercent": 10}}, 2),
        ({"keepLast": 2}, {"budget": {"maxLatencyP50Ms": 100}}, 1),
        ({}, {"keepLast": 2}, 1),
    ],
)
def test_no_job_removes_runs_by_an_outdated_spec(before, after, jobs):
    profile = Played(**before)
    profile.edit(**after)
    assert profile.finish()["phase"] == "Succeeded" and profile.jobs_created == jobs
    profile.edit(keepLast=9)
    assert profile.jobs_created == jobs
