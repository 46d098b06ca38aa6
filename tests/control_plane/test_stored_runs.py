import json
from functools import partial

from modelprofile.api.report import BudgetResult
from modelprofile.storage import Location
from tests import storage_servers
from tests.control_plane.test_runs import MODEL, timed_out
from tests.runner.test_retention import store_run


def test_a_tick_and_rerun_each_start_one_run(here):
    def ended(number):
        return here.wait("p", lambda status: status["run"]["number"] == number and "nextRunTime" in status)

    timed_out(here, schedule="0 3 1 1 *", timeZone="Asia/Tokyo")
    due = ended(1)["nextRunTime"]
    assert due.endswith("12-31T18:00:00Z") and "Next run" in here.plugin("get", "p").stdout
    # As after an outage of years.
    here.patch("modelprofile", "p", {"status": {"nextRunTime": "2019-12-31T18:00:00Z"}}, "--subresource=status")
    assert ended(2)["nextRunTime"] == due
    assert "p@3 started" in here.plugin("rerun", "p", "--wait", expect=1).stderr
    assert ended(3) and here.profile("p")["metadata"]["generation"] == 1
    assert "No run of p is stored" in here.plugin("runs", "p").stderr
    assert "--keep-last" in here.plugin("prune", "p", expect=2).stderr
    assert "no profile named q" in here.plugin("report", "q", expect=2).stderr
    here.edit("p", suspend=True)
    assert "suspended" in here.plugin("rerun", "p", expect=2).stderr


def test_runs_and_prune_on_object_storage(here, tmp_path, monkeypatch):
    with storage_servers.s3(tmp_path) as server:
        server.set_environment(monkeypatch)
        output, budget = Location(server.url) / "runs", {"maxSlowdownPercent": 10, "baseline": {"run": 3}}
        here.apply("p", model=MODEL, output={"path": output.text}, suspend=True, budget=budget)
        uid = here.kubectl.get("modelprofile", "p")["metadata"]["uid"]
        store = partial(store_run, output, tmp_path, namespace=here.name)
        (earlier, _), (elsewhere, _) = store(1, uid="earlier"), store(2, namespace="other")
        (baseline, _), (old, _) = store(3, uid=uid), store(4, uid=uid)
        newest, _ = store(5, uid=uid, budget=BudgetResult(passed=False, reason="BudgetExceeded", message=""))

        runs = [(run["run"], run["reason"]) for run in json.loads(here.plugin("runs", "p", "-o", "json").stdout)]
        assert runs == [("p@5", "BudgetExceeded"), *((f"p@{run}", "Completed") for run in (4, 3, earlier))]
        assert here.plugin("prune", "p", "--keep-last=1").stdout.split() == [str(output / old)]
        assert set(output.children()) == {earlier, elsewhere, baseline, newest}
        here.plugin("delete", "p")
        assert "--earlier" in here.plugin("prune", "p", "--keep-last=1", "--from", output, expect=2).stderr
        assert json.loads(here.plugin("report", "p@3", "--json", "--from", output).stdout)["origin"]["number"] == 3

        unsigned, _ = store(0, uid=None)
        pruned = here.plugin("prune", "p", "--keep-last=1", "--earlier", "--from", output).stdout
        assert earlier in pruned and {unsigned, elsewhere} <= set(output.children())


def test_a_run_that_was_copied_to_a_new_output_counts_once(here, tmp_path, monkeypatch):
    with storage_servers.s3(tmp_path) as server:
        server.set_environment(monkeypatch)
        before, now = (Location(server.url) / name for name in ("before", "now"))
        ended = timed_out(here, output={"path": now.text})["completionTime"]
        uid = here.kubectl.get("modelprofile", "p")["metadata"]["uid"]
        store = partial(store_run, tmp_path=tmp_path, namespace=here.name, uid=uid)
        (oldest, _), (older, _), (copied, _) = (store(before, day=day) for day in (1, 2, 3))
        store(now, day=3)
        passed = {"number": 3, "phase": "Succeeded", "reason": "Completed", "completionTime": ended}
        passed["resultsPath"] = (before / copied).text
        here.patch("modelprofile", "p", {"status": {"lastPassing": passed}}, "--subresource=status")

        assert here.plugin("prune", "p", "--keep-last=2").stdout.split() == [str(before / oldest)]
        assert (set(before.children()), set(now.children())) == ({older, copied}, {copied})
