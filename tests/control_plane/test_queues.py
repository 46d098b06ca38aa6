import pytest

from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from tests.control_plane.test_runs import MODEL, timed_out
from tests.kueue import QUEUE, Kueue


def test_an_unreleased_job_gets_no_pod_whoever_resumes_it(here):
    here.kubectl.apply(claim("p-results"))
    here.apply("p", model=MODEL)
    job = here.explains("p", "Pending", "NameConflict")["jobName"]
    here.patch("job", job, {"spec": {"suspend": False}})
    wait_for(lambda: "startTime" in here.kubectl.get("job", job)["status"], "the Job's controller to resume it")
    assert here.names("pods") == []
    here.kubectl("label", "pvc", "p-results", "app.kubernetes.io/managed-by=modelprofile")
    here.pod("p")


def test_a_default_queue_admits_a_run_only_after_its_release_and_says_that_it_holds_tensorboard(plane, here):
    kueue = Kueue(here, "default")
    here.kubectl.apply(claim("p-results"))
    with kueue.with_default_queue(plane):
        here.apply("p", model=MODEL)
        job = here.explains("p", "Pending", "NameConflict")["jobName"]
        wait_for(lambda: here.names("jobs") == [job], "only one Job")
        kueue.reconcile()
        assert not kueue.workloads[job].admitted and here.names("pods") == []
        here.kubectl("label", "pvc", "p-results", "app.kubernetes.io/managed-by=modelprofile")
        status = here.explains("p", "Pending", "Queued", "queue default")
        kueue.until(lambda: here.names("pods"), "the pod")
        assert (status["jobName"], status["run"]["number"], kueue.workloads[job].pods) == (job, 1, 1)
        assert here.kubectl.get("job", job)["metadata"]["labels"][QUEUE] == "default"

        timed_out(here, "board", tensorboard={"enabled": True})
        assert "queue default" in here.condition("board", "TensorBoardReady", "Queued")["message"]


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_queued_run_keeps_its_job_through_preemption_and_edits_that_cannot_get_it_admitted(here, nodes):
    kueue = Kueue(here, "team")
    here.apply("p", model=MODEL, nodes=nodes, queueName="team")
    job = here.explains("p", "Pending", "Queued", "team")["jobName"]
    kueue.until(lambda: len(here.names("pods")) == nodes, "the pods")
    kueue.preempt(job, deactivate=True)
    here.wait("p", lambda status: "instances" not in status, reason="Queued")
    here.edit("p", labels={"team": "a"})
    assert here.wait("p", reason="Queued")["jobName"] == job
    kueue.workloads[job].active = True
    kueue.until(lambda: len(here.names("pods")) == nodes, "the pods to return")
    assert here.names("jobs") == [job]
