"""Queues, quotas and deletions, at the moments when they hurt."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

from hack.cluster.cluster import GPUS
from hack.cluster.demo import claim
from hack.cluster.kubectl import KubectlError, wait_for
from tests.control_plane.test_policies import LIMIT_RANGES, limit_range
from tests.kueue import Kueue
from tests.pods.test_nodes import ONE_THREAD

DATA = {"claimName": "data", "mountPath": "/data", "readOnly": False}
# With a quarter of a CPU, publishing takes long enough to be caught at it.
SLOW_TO_PUBLISH = {"resources": {"limits": {"cpu": 1}}}


def start_counted(here, name, **spec):
    here.run(
        name,
        "counted",
        {"marks": f"/data/{name}.runs"},
        [DATA],
        output={"path": f"/data/{name}"},
        pod=SLOW_TO_PUBLISH,
        **spec,
    )


def catch_publishing(data, name):
    wait_for(lambda: list(data.glob(f"{name}/.unpublished-*")), f"{name} to publish", pause=0.01)


def check_ran_once(here, name):
    status, data = here.succeeded(name), here.claim_folder("data")
    wait_for(lambda: status["jobName"] not in json.dumps(here.holding_pods()), "its pods to end")
    assert (data / f"{name}.runs").read_text() == "run\n"
    assert list((data / name).iterdir()) == [here.results(status)] and status["summary"]["latencyP50Ms"]


def test_a_run_that_is_disturbed_while_it_publishes_succeeds_once(here):
    here.kubectl.apply(claim("data"))
    data = here.claim_folder("data")

    def preempt(status):
        here.patch("job", status["jobName"], {"spec": {"suspend": True}})
        time.sleep(2)
        # The operator removes the Job once it has the result, which can be sooner.
        with contextlib.suppress(KubectlError):
            here.patch("job", status["jobName"], {"spec": {"suspend": False}})

    disturbances = {
        "preempted": preempt,
        "job-deleted": lambda status: here.kubectl("delete", "job", status["jobName"]),
        "pod-deleted": lambda status: here.kubectl("delete", "pod", status["instances"][0]["name"]),
    }

    def disturb(name):
        start_counted(here, name)
        catch_publishing(data, name)
        disturbances[name](here.wait(name))

    with ThreadPoolExecutor() as pool:
        list(pool.map(disturb, disturbances))
    for name in disturbances:
        check_ran_once(here, name)


def test_preemption_while_it_publishes_repeats_nothing_even_with_the_operator_down(here, local_operator):
    here.kubectl.apply(claim("data"))
    kueue = Kueue(here, "team")
    start_counted(here, "p", queueName="team")
    job = kueue.until(lambda: "instances" in (status := here.wait("p")) and status, "the pod")["jobName"]
    local_operator.kill()
    catch_publishing(here.claim_folder("data"), "p")
    kueue.preempt(job)
    kueue.until(lambda: here.kubectl.get("job", job)["status"].get("failed"), "the second pod to find the result")
    local_operator.start()
    check_ran_once(here, "p")


def test_a_pod_that_cannot_start_gives_its_gpus_back_and_is_tried_again(here, local_operator):
    here.run("p", gpus=GPUS, volumes=[{"configMapName": "misspelt", "mountPath": "/more"}])
    status = here.wait("p", lambda status: "retryAt" in status["run"])
    assert (status["phase"], status["reason"]) == ("Pending", "VolumeUnavailable") and "misspelt" in status["message"]
    wait_for(lambda: not here.names("pods"), "the pod to go")
    here.kubectl("create", "configmap", "misspelt")
    assert here.finished("p")["reason"] == "GpuUnavailable"


def test_two_nodes_wait_for_their_deactivated_workload_and_leave_no_files(here):
    here.kubectl.apply(claim("data", "ReadWriteMany"))
    kueue, data = Kueue(here, "team"), here.claim_folder("data")
    shared = {"output": {"path": "/data/runs"}, "pod": ONE_THREAD}
    here.run("p", "waiting_for", {"path": "/data/go"}, [DATA], nodes=2, queueName="team", **shared)
    job = kueue.until(lambda: (status := here.wait("p"))["phase"] == "Running" and status, "both nodes")["jobName"]
    wait_for(lambda: all("Loading" in here.kubectl("logs", pod) for pod in here.names("pods")), "both workloads")
    kueue.preempt(job, deactivate=True)
    kueue.until(lambda: not here.names("pods"), "the pods to go")
    assert here.wait("p", reason="Queued")["jobName"] == job and list((data / "runs").iterdir()) == []
    (data / "go").touch()
    kueue.workloads[job].active = True
    kueue.until(lambda: here.names("pods"), "the pods to return")
    status = here.succeeded("p")
    assert status["jobName"] == job and list((data / "runs").iterdir()) == [here.results(status)]


def test_a_small_namespace_runs_a_profile_whose_pod_then_keeps_no_claim(here):
    here.kubectl.apply(claim("data"), limit_range(LIMIT_RANGES["small defaults"]))
    here.run("p", volumes=[DATA])
    status = here.succeeded("p")
    here.kubectl("delete", "pvc", "data", "--timeout=60s")
    assert here.wait("p")["summary"] == status["summary"] and (here.results(status) / "workload.log").exists()


def test_the_benchmark_outlives_an_analysis_that_runs_out_of_memory(here):
    here.run("p", "leaving_a_huge_trace", pod={"resources": {"limits": {"memory": "2Gi"}}})
    status = here.explains("p", "Failed", "PublishFailed", "ran out of memory", "p50")
    assert here.report(status)["benchmark"]["latencyMs"]["p50"] > 0
    assert list(here.results(status).glob("traces/rank0*.gz")) and (here.results(status) / "report.html").exists()
