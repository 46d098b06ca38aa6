"""Every reason that a node without a GPU can cause, caused for real."""

import json
import subprocess

import pytest

from hack.cluster import images
from hack.cluster.cluster import GPUS
from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from tests.commands import factory
from tests.pods.conftest import PodNamespace

DATA = {"claimName": "data", "mountPath": "/data"}
INPUTS = [{"shape": [1]}]
# name: (reason, words of the message, whether a results folder keeps the log, spec)
FAILURES = {
    "absent": ("ModelNotFound", "/code holds", False, {"model": {"path": "/code/net.pt", "inputs": INPUTS}}),
    "config": ("InvalidSpec", "not JSON", False, {"model": {"configFile": "/code/models.py"}}),
    "no-python": ("WorkloadFailed", "python3", False, {"image": images.PAUSE}),
    "no-torch": ("WorkloadFailed", "has torch", True, {"image": images.TOOLS}),
    "no-model": ("ModelLoadFailed", "models.py", True, {"model": {"path": "/code/models.py", "inputs": INPUTS}}),
    "shape": ("InvalidInput", "float32[1]", True, {"model": factory("linear", INPUTS, "/code")}),
    "raises": ("WorkloadFailed", "ZeroDivisionError", True, {"workload": "failing_later"}),
    "no-device": ("GpuUnavailable", "gpus: 0", True, {"gpus": 1}),
    "memory": (
        "OOMKilled",
        "limits.memory",
        True,
        {"workload": "eating_memory", "pod": {"resources": {"limits": {"memory": "600Mi"}}}},
    ),
    "hangs": ("TimedOut", "timeoutSeconds", True, {"workload": "hanging", "timeoutSeconds": 8}),
}


@pytest.fixture(scope="module")
def failing(cluster, watch):
    """All at once, which is far quicker than in turn."""
    here = PodNamespace(cluster, watch)
    for name, (*_, spec) in FAILURES.items():
        here.run(name, **spec)
    yield here
    here.clear()


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_says_what_to_change_happens_once_and_frees_its_place(failing, name):
    reason, words, keeps_log, _ = FAILURES[name]
    status = failing.explains(name, "Failed", reason, words)
    assert status["run"]["number"] == 1 and "summary" not in status
    wait_for(lambda: status["jobName"] not in json.dumps(failing.holding_pods()), "the pod to end")
    if keeps_log:
        assert (failing.results(status) / "workload.log").exists()


def test_a_run_waits_for_a_free_gpu_and_then_goes_on(here):
    here.run("hog", gpus=GPUS, image="localhost/absent:1")
    here.explains("hog", "Pending", "ImagePullFailed", "localhost/absent:1", "spec.image")
    here.run("p", gpus=1)
    here.explains("p", "Pending", "Unschedulable", "Insufficient nvidia.com/gpu")
    here.edit("hog", startTimeoutSeconds=1)
    here.explains("hog", "Failed", "TimedOut", "It was ImagePullFailed")
    here.explains("p", "Failed", "GpuUnavailable")


def test_runs_go_on_by_themselves_once_what_they_lack_is_there(here):
    image = f"localhost/{here.name}:1"
    here.run("claim", volumes=[DATA])
    here.run("files", volumes=[{"configMapName": "later", "mountPath": "/later"}])
    here.run("secret", pod={"envFrom": [{"secretRef": {"name": "later"}}]})
    here.run("image", image=image)
    here.explains("claim", "Pending", "VolumeUnavailable", '"data" not found')
    here.explains("files", "Pending", "VolumeUnavailable", '"later" not found')
    here.explains("secret", "Pending", "PodRejected", '"later" not found')
    here.explains("image", "Pending", "ImagePullFailed", image)
    here.kubectl.apply(claim("data"))
    here.kubectl("create", "configmap", "later")
    here.kubectl("create", "secret", "generic", "later")
    containerd = f"--address={here.cluster.state}/containerd.sock"
    subprocess.run(["ctr", containerd, "--namespace=k8s.io", "images", "tag", images.RUNNER, image], check=True)
    assert [here.succeeded(name)["run"]["number"] for name in ("claim", "files", "secret", "image")] == [1, 1, 1, 1]


def test_a_claim_that_root_owns_is_found_unwritable_before_the_workload_starts(here):
    here.kubectl.apply(claim("data"))
    here.claim_folder("data").chmod(0o755)
    here.run("p", volumes=[DATA], output={"path": "/data/log"})
    here.explains("p", "Failed", "OutputNotWritable", "pod.fsGroup")
    here.edit("p", pod={"fsGroup": 1000})
    here.succeeded("p")


def test_a_full_disk_is_never_a_success(here):
    here.kubectl.apply(claim("data"))
    folder, node = here.claim_folder("data"), here.cluster.process().children()[0].pid
    subprocess.run(
        ["nsenter", f"--target={node}", "--mount", "--pid", "mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder],
        check=True,
    )
    here.run("p", volumes=[DATA], output={"path": "/data"})
    here.explains("p", "Failed", "PublishFailed", "No space left")
    left = subprocess.run(
        ["nsenter", f"--target={node}", "--mount", "ls", "-A", folder], capture_output=True, check=True
    )
    assert left.stdout == b""


@pytest.mark.parametrize("how", ["eviction", "preemption"])
def test_a_disrupted_run_is_retried(here, how):
    here.kubectl.apply(claim("data"))
    here.run("p", "waiting_for", {"path": "/data/go"}, [DATA], pod={"resources": {"requests": {"cpu": 1}}})
    first = here.wait("p", phase="Running")
    pod = first["instances"][0]["name"]
    if how == "eviction":
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
        here.kubectl(
            "create", f"--raw=/api/v1/namespaces/{here.name}/pods/{pod}/eviction", "--filename=-", stdin=eviction
        )
    else:
        here.kubectl("create", "priorityclass", here.name, "--value=1000")
        cores = int(here.kubectl.get("node", "node")["status"]["allocatable"]["cpu"])
        here.run("urgent", pod={"priorityClassName": here.name, "resources": {"requests": {"cpu": cores - 0.9}}})
    here.wait("p", lambda status: status["jobName"] != first["jobName"])
    (here.claim_folder("data") / "go").touch()
    status = here.succeeded("p")
    assert "Failed" not in [each.get("phase") for each in here.history("p")]
    assert list(here.results(status).parent.iterdir()) == [here.results(status)]
