import json
import subprocess

import pytest

from hack.cluster.control_plane import free_port
from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from tests.commands import manifest
from tests.status_rules import argo_health

MODEL = {"path": "/data/m.pt", "inputs": [{"shape": [1]}]}
SIDECAR = {"name": "proxy", "image": "a", "restartPolicy": "Always"}


def containers(pod):
    return {each["name"]: each for each in pod["spec"]["initContainers"] + pod["spec"]["containers"]}


def timed_out(here, name="p", **spec):
    """The one way for a run to finish without a node."""
    here.apply(name, model=MODEL, startTimeoutSeconds=2, **spec)
    return here.explains(name, "Failed", "TimedOut", "did not start within 2 s")


def test_the_smallest_manifest_gives_a_restricted_gpu_pod_and_a_claim_that_outlives_it(here):
    here.apply("p", model=MODEL)
    pod = here.pod("p")
    profile = containers(pod)["profile"]
    assert (profile["image"], profile["resources"]["limits"]) == ("runner:1", {"nvidia.com/gpu": "1"})
    assert [name for name, each in containers(pod).items() if "nvidia.com/gpu" in each["resources"]["limits"]] == [
        "profile"
    ]
    assert "nvidia.com/gpu" in [toleration["key"] for toleration in pod["spec"]["tolerations"]]
    assert pod["spec"]["securityContext"]["fsGroup"] == 1000
    assert argo_health(here.profile("p")) == "Progressing"
    here.kubectl("delete", "modelprofile", "p")
    wait_for(lambda: not here.names("jobs,pods"), "the children to go")
    assert here.names("pvc") == ["p-results"]


def test_pod_settings_reach_the_pod(here):
    here.kubectl("create", "priorityclass", here.name, "--value=7")
    here.kubectl.apply(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": here.name}, "handler": "x"}
    )
    pod_settings = {
        "resources": {"limits": {"cpu": 2.5, "memory": "256Mi"}},
        "nodeSelector": {"pool": "a"},
        "labels": {"team": "vision"},
        "annotations": {"note": "x"},
        "priorityClassName": here.name,
        "runtimeClassName": here.name,
        "imagePullSecrets": [{"name": "mine"}],
    }
    volumes = [{"claimName": "data", "mountPath": "/data", "readOnly": False}]
    here.apply("p", model=MODEL, gpus=2, gpuResource="amd.com/gpu", pod=pod_settings, volumes=volumes)
    pod = here.pod("p")
    profile = containers(pod)["profile"]
    assert profile["resources"]["requests"] == {"amd.com/gpu": "2", "cpu": "2500m", "memory": "256Mi"}
    assert {"name": "OMP_NUM_THREADS", "value": "2"} in profile["env"]
    assert (pod["spec"]["priority"], pod["spec"]["runtimeClassName"], pod["spec"]["nodeSelector"]) == (
        7,
        here.name,
        {"pool": "a"},
    )
    assert (pod["metadata"]["labels"]["team"], pod["metadata"]["annotations"]["note"]) == ("vision", "x")
    assert pod["spec"]["imagePullSecrets"] == [{"name": "mine"}]
    assert "fsGroup" not in pod["spec"]["securityContext"], "it would rewrite the ownership of the user's claim"


@pytest.mark.parametrize("name", ["llama-3.1", "7b", "a" * 120 + "." + "b" * 132], ids=["dot", "digit", "long"])
def test_any_legal_name_works(here, name):
    here.apply(name, model=MODEL, tensorboard={"enabled": True})
    here.pod(name)
    assert [len(here.names(kind)) for kind in ("jobs", "services", "deployments", "pvc")] == [1, 1, 1, 1]
    assert here.event(name, "Starting")


def test_a_changed_spec_starts_a_new_run_only_after_the_old_pod_has_gone(here):
    here.apply("p", model=MODEL)
    old = here.pod("p")["metadata"]["name"]
    here.patch("pod", old, {"metadata": {"finalizers": ["example.com/hold"]}})
    here.edit("p", runId="again")
    here.wait("p", message="Waiting for the previous run's pod to go.")
    assert here.names("pods") == [old]
    here.patch("pod", old, {"metadata": {"finalizers": None}})
    assert here.pod("p")["metadata"]["name"] != old
    assert here.names("jobs") == [here.wait("p")["jobName"]]


def test_applying_the_same_manifest_changes_nothing(here):
    profile = manifest("p", model=MODEL)
    profile["metadata"]["labels"] = {"app.kubernetes.io/instance": "argo-app"}
    here.kubectl.apply(profile)
    pod, status = here.pod("p"), here.wait("p")
    assert "unchanged" in here.kubectl.apply(profile)
    here.kubectl.apply(profile, flags=("--server-side",))
    stored = here.kubectl.get("modelprofile", "p")
    assert (stored["metadata"]["generation"], stored["status"]) == (1, status)
    assert "finalizers" not in stored["metadata"] and "argo-app" not in json.dumps([pod, here.list("jobs")])


def test_suspend_stops_a_run_and_resuming_starts_afresh(here):
    here.apply("p", model=MODEL)
    first = here.pod("p")["metadata"]["name"]
    here.edit("p", suspend=True)
    here.explains("p", "Pending", "Suspended")
    assert argo_health(here.profile("p")) == "Suspended"
    wait_for(lambda: not here.names("jobs,pods"), "the run to stop")
    here.edit("p", suspend=False)
    assert here.pod("p")["metadata"]["name"] != first


def test_a_finished_run_is_repeated_only_by_changes_that_ask_for_it(here):
    first = timed_out(here)
    wait_for(lambda: not here.names("jobs,pods"), "its place in the queue to be given up")
    assert argo_health(here.profile("p")) == "Degraded"
    for change in ({"suspend": True}, {"suspend": False}, {"tensorboard": {"enabled": True}}):
        here.edit("p", **change)
        assert here.wait("p")["jobName"] == first["jobName"]
    here.edit("p", startTimeoutSeconds=600)
    assert here.wait("p", phase="Pending")["jobName"] != first["jobName"]


@pytest.mark.parametrize(
    ("kind", "flag"), [("jobs", "--cascade=background"), ("jobs", "--cascade=orphan"), ("pods", "--wait")]
)
def test_deleting_a_run_in_progress_fails_it_and_leaves_no_pod(here, kind, flag):
    here.apply("p", model=MODEL)
    here.pod("p")
    here.kubectl("delete", kind, "--all", flag)
    status = here.explains("p", "Failed", "JobDeleted", "runId")
    wait_for(lambda: not here.names("pods"), "the pod to go")
    here.edit("p", timeoutSeconds=5)
    assert here.wait("p")["jobName"] == status["jobName"]


def test_a_queued_run_is_left_for_kueue_to_start(here):
    here.apply("p", model=MODEL, queueName="team")
    name = here.explains("p", "Pending", "Queued", "team")["jobName"]
    job = here.kubectl.get("job", name)
    assert (job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], job["spec"]["suspend"]) == ("team", True)
    for suspend in (False, True, False):
        here.patch("job", name, {"spec": {"suspend": suspend}})
        here.wait(
            "p",
            lambda status, suspend=suspend: ("instances" in status) != suspend,
            reason="Queued" if suspend else "Starting",
        )
    assert here.wait("p")["jobName"] == name


def test_a_policy_that_denies_a_job_is_waited_out(here):
    jobs = {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]}
    label = "object.metadata.?labels[?'kueue.x-k8s.io/queue-name']"
    has_queue = f"request.namespace != '{here.name}' || {label}.hasValue()"
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": here.name}}
    rules = {"matchConstraints": {"resourceRules": [jobs]}, "validations": [{"expression": has_queue}]}
    here.kubectl.apply(
        common | {"kind": "ValidatingAdmissionPolicy", "spec": rules},
        common
        | {
            "kind": "ValidatingAdmissionPolicyBinding",
            "spec": {"policyName": here.name, "validationActions": ["Deny"]},
        },
    )
    probe = here.kubectl.command("create", "job", "probe", "--image=any", "--dry-run=server")
    wait_for(
        lambda: b"denied" in subprocess.run(probe, capture_output=True, env=here.kubectl.environment).stderr,
        "the policy",
    )
    here.apply("queued", model=MODEL, queueName="team")
    here.explains("queued", "Pending", "Queued", "team")
    here.apply("p", model=MODEL)
    here.explains("p", "Pending", "PodRejected", "ValidatingAdmissionPolicy")
    here.kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", here.name)
    here.pod("p")


@pytest.mark.parametrize("resource", ["requests.nvidia.com/gpu", "count/jobs.batch", "persistentvolumeclaims"])
def test_a_run_over_quota_waits_and_then_goes_on(here, resource):
    here.kubectl("create", "quota", "q", f"--hard={resource}=0")
    wait_for(lambda: here.kubectl.get("quota", "q")["status"].get("used"), "the quota")
    here.apply("p", model=MODEL)
    here.explains("p", "Pending", "PodRejected", "exceeded quota", resource)
    here.kubectl("delete", "quota", "q")
    here.pod("p")


@pytest.mark.parametrize(
    ("pod", "words"),
    [
        ({"affinity": {"nodeAfinity": {}}}, "nodeAfinity"),
        ({"nodeSelector": {"a b": "c"}}, "nodeSelector"),
        ({"resources": {"limits": {"cpu": True}}}, "cpu"),
        ({"resources": {"limits": {"nvidia.com/gpu": 1}}}, "set gpus instead"),
        ({"runAsUser": 0}, "policy.allowRoot"),
        ({"serviceAccountName": "admin"}, "policy.serviceAccounts"),
        ({"priorityClassName": "system-node-critical"}, "policy.priorityClasses"),
        ({"initContainers": [SIDECAR | {"resources": {"limits": {"nvidia.com/gpu": 1}}}]}, "only the workload"),
        ({"initContainers": [SIDECAR | {"startupProbe": {"tcpSocket": {"host": "a", "port": 1}}}]}, "names a host"),
    ],
)
def test_what_only_the_operator_can_check_fails_with_its_cause(here, pod, words):
    here.apply("p", model=MODEL, pod=pod, tensorboard={"enabled": "runAsUser" in pod})
    here.explains("p", "Failed", "InvalidSpec", words)
    assert here.names("jobs,deployments") == []


def test_a_strangers_claim_is_not_adopted(here):
    here.kubectl.apply(claim("p-results"))
    here.apply("p", model=MODEL)
    here.explains("p", "Pending", "NameConflict", "p-results")
    assert here.names("pods") == []
    here.kubectl("label", "pvc", "p-results", "app.kubernetes.io/managed-by=modelprofile")
    here.pod("p")


def test_the_operator_catches_up_with_what_happened_while_it_was_down(here, operator):
    for name in ("deleted", "recreated"):
        here.apply(name, model=MODEL)
        here.pod(name)
    old = here.names("jobs")
    operator.kill()
    here.kubectl("delete", "modelprofiles", "--all", "--timeout=20s")
    here.apply("recreated", model=MODEL)
    assert argo_health(here.kubectl.get("modelprofile", "recreated")) == "Progressing"
    wait_for(lambda: not here.names("jobs,pods"), "the children to go")
    operator.start()
    assert here.wait("recreated")["jobName"] not in old


def test_a_volume_that_cannot_be_provisioned_is_explained(here):
    here.apply("p", model=MODEL)
    here.pod("p")
    metadata = here.kubectl.get("pvc", "p-results")["metadata"]
    subject = {"kind": "PersistentVolumeClaim", **{key: metadata[key] for key in ("name", "namespace", "uid")}}
    event = {
        "type": "Warning",
        "reason": "ProvisioningFailed",
        "message": "mode not supported",
        "involvedObject": subject,
    }
    here.kubectl.apply({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "as-a-provisioner-would"}, **event})
    here.explains("p", "Pending", "VolumeUnavailable", "p-results", "mode not supported")


def test_a_webhook_that_is_down_is_explained_and_outlasted(here):
    hook = {
        "name": "down.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/"},
        "rules": [{"operations": ["CREATE"], "apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": here.name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    here.kubectl.apply({**kind, "metadata": {"name": here.name}, "webhooks": [hook]})
    here.apply("p", model=MODEL)
    here.explains("p", "Pending", "PodRejected", "down.example.com")
    here.kubectl("delete", kind["kind"], here.name)
    here.pod("p")


def test_the_gpus_column_is_what_the_run_asks_for(here):
    here.apply("live", target={"pod": "train"})
    here.apply("nodes", model=MODEL | {"mode": "Training"}, gpus=2, nodes=3, suspend=True)
    for name in ("live", "nodes"):
        here.wait(name, lambda status: "run" in status)
    heading, *rows = (line.split() for line in here.kubectl("get", "modelprofiles").splitlines())
    assert [row[heading.index("GPUS")] for row in rows] == ["0", "6"]
