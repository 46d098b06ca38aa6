from tests.control_plane.test_runs import timed_out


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
