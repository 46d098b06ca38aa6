import json
import shutil

from hack.cluster.kubectl import wait_for


def test_runs_outlive_their_status_and_their_profile_and_go_only_on_request(here, tmp_path):
    def listed():
        return {run["run"]: run for run in json.loads(here.plugin("runs", "p", "-o", "json").stdout)}

    def folders():
        return sorted(path.name for path in here.claim_folder("p-results").iterdir())

    here.run("p", "sleeping", {"seconds": 0.02}, budget={"maxSlowdownPercent": 100}, keepLast=1)
    first = here.results(here.succeeded("p"))
    copy = shutil.copytree(first, first.with_name(first.name[:-10] + "0" * 10))
    here.edit("p", model={"kwargs": {"seconds": 0.026}})
    second = here.results(here.succeeded("p"))
    assert "p@3 started" in here.plugin("rerun", "p", "--wait").stderr
    third = here.results(here.wait("p", lambda status: status["run"]["number"] == 3, phase="Succeeded"))
    assert folders() == sorted([first.name, copy.name, third.name]) and not second.exists()
    assert "still stored" in here.plugin("report", "p@2", expect=2).stderr
    assert "p50 is" in here.plugin("logs", "p@1").stdout

    # As when a Job is deleted while it publishes.
    here.patch("modelprofile", "p", {"status": {"resultsPath": None, "resultsSubPath": None}}, "--subresource=status")
    here.wait("p", lambda status: "resultsPath" not in status["history"][0])
    assert json.loads(here.plugin("report", "p", "--json").stdout)["origin"]["number"] == 3
    runs = listed()
    assert set(runs) == {"p@1", "p@3", f"p@{copy.name}"} and runs["p@1"]["baseline"] and not runs["p@3"]["baseline"]

    here.plugin("delete", "p")
    wait_for(lambda: not here.names("jobs"), "the Job to go")
    assert here.plugin("pull", "p@1", cwd=tmp_path).stdout.strip() == first.name
    assert "The last of 3 runs is worse" in here.plugin("compare", "p").stdout

    # A pipeline applies it again, slower by less than the limit than the last run, and by more than the first.
    budget = {"maxSlowdownPercent": 70, "baseline": {"stored": True}}
    here.run("p", "sleeping", {"seconds": 0.04}, budget=budget)
    status = here.wait("p", lambda status: "completionTime" in status, seconds=180)
    assert status["reason"] == "BudgetExceeded" and f"Against {first.name}" in status["message"], status["message"]
    assert here.report(status)["budget"]["reason"] == "BudgetExceeded"
    assert "Throughput" in here.plugin(*status["message"].rpartition("grew: ")[2].split()[2:]).stdout
    assert "Would remove 1 of 2" in here.plugin("prune", "p", "--keep-last=1", "--dry-run").stderr
    assert len(folders()) == 5
    assert "Removed 1 of 4" in here.plugin("prune", "p", "--keep-last=1", "--earlier").stderr
    assert folders() == sorted([first.name, copy.name, third.name, here.results(status).name])
