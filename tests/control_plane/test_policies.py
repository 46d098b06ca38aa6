"""Namespaces as platform teams set them up."""

import subprocess
from contextlib import contextmanager

import pytest
from kubernetes.utils.quantity import parse_quantity

from hack.cluster.kubectl import wait_for
from tests.control_plane.test_runs import MODEL, containers, timed_out

SMALL = {"default": {"cpu": "200m", "memory": "256Mi"}, "defaultRequest": {"cpu": "100m", "memory": "128Mi"}}
LIMIT_RANGES = {
    "small defaults": [{"type": "Container", **SMALL, "max": {"cpu": 2, "memory": "2Gi"}}],
    "only a maximum": [{"type": "Container", "max": {"cpu": 1, "memory": "1Gi"}}],
    "a minimum": [{"type": "Container", "min": {"cpu": "600m", "memory": "600Mi"}}],
    "a ratio": [{"type": "Container", "max": {"cpu": 3, "memory": "3Gi"}, "maxLimitRequestRatio": {"cpu": 1.5}}],
    "small claims": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}],
}


def limit_range(limits):
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}, "spec": {"limits": limits}}


@contextmanager
def chart_values(operator, **values):
    def restart(**changes):
        operator.kill()
        operator.configure(**changes)
        operator.start()

    restart(**values)
    try:
        yield
    finally:
        restart()


@pytest.mark.parametrize("name", LIMIT_RANGES)
def test_a_run_and_its_tensorboard_fit_any_limit_range(here, name):
    here.kubectl.apply(limit_range(LIMIT_RANGES[name]))
    here.apply("p", model=MODEL, gpus=0)
    here.apply("sized", model=MODEL, pod={"resources": {"limits": {"cpu": 1}}})
    timed_out(here, "board", tensorboard={"enabled": True})
    here.pod("p"), here.pod("sized")
    wait_for(lambda: here.list("pods", "--selector=app.kubernetes.io/component=tensorboard"), "TensorBoard's pod")


@pytest.mark.parametrize("kinds", [("limits",), ("limits", "requests")])
def test_a_guaranteed_workload_gives_a_guaranteed_pod_that_a_quota_charges_little_more_for(here, kinds):
    hard = "limits.cpu=1250m,requests.cpu=1250m,limits.memory=2304Mi,requests.memory=2304Mi"
    here.kubectl("create", "quota", "q", f"--hard={hard}")
    wait_for(lambda: here.kubectl.get("quota", "q")["status"].get("used"), "the quota")
    pod = {"resources": {kind: {"cpu": 1, "memory": "2Gi"} for kind in kinds}}
    here.apply("p", model=MODEL, pod=pod | {"initContainers": [{"name": "fetch", "image": "git"}]})
    assert here.pod("p")["status"]["qosClass"] == "Guaranteed"


def test_publishing_grows_with_the_workload_up_to_the_charts_limit(here):
    for name, memory, expected in (("large", "16Gi", "2Gi"), ("huge", "512Gi", "4Gi")):
        here.apply(name, model=MODEL, pod={"resources": {"limits": {"memory": memory}}})
        assert parse_quantity(containers(here.pod(name))["publish"]["resources"]["limits"]["memory"]) == parse_quantity(
            expected
        )


def test_a_label_that_a_policy_demands_reaches_every_object_and_repeats_no_run(here):
    groups, kinds = ["", "batch", "apps"], "jobs,pods,deployments,services,persistentvolumeclaims"
    rule = {"apiGroups": groups, "apiVersions": ["v1"], "operations": ["CREATE"], "resources": kinds.split(",")}
    check = {"expression": "object.metadata.?labels.team.hasValue()", "message": "it needs a team label"}
    own = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": here.name}}}
    about = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": here.name}}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": here.name, "validationActions": ["Deny"], "matchResources": own}
    here.kubectl.apply(
        about | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        about | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    probe = here.kubectl.command("create", "job", "probe", "--image=any", "--dry-run=server")
    wait_for(lambda: subprocess.run(probe, capture_output=True, env=here.kubectl.environment).returncode, "the policy")
    here.apply("p", model=MODEL, nodes=2, tensorboard={"enabled": True})
    here.explains("p", "Pending", "PodRejected", "team label", "labels and annotations")
    here.edit("p", labels={"team": "vision", "old": "x"}, annotations={"owner": "a b"})
    job = here.wait("p", lambda status: len(status.get("instances", ())) == 2)["jobName"]
    children = wait_for(lambda: len(found := here.list(kinds)) == 7 and found, "all seven objects")
    for metadata in (each["metadata"] for each in children):
        assert (metadata["labels"]["team"], metadata["annotations"]["owner"]) == ("vision", "a b")
    here.edit("p", labels={"team": "speech", "old": None})
    assert here.wait("p")["jobName"] == job
    labels = here.kubectl.get("service", "p-tensorboard")["metadata"]["labels"]
    assert labels["team"] == "speech" and "old" not in labels


def test_correcting_the_chart_heals_runs_that_never_had_a_pod(here, operator):
    here.kubectl("create", "priorityclass", here.name, "--value=7")
    here.kubectl("create", "quota", "q", "--hard=requests.memory=2Gi")
    wait_for(lambda: here.kubectl.get("quota", "q")["status"].get("used"), "the quota")
    greedy = {"requests": {"memory": "3Gi"}}
    with chart_values(operator, publishResources=greedy, policy={"priorityClasses": ["batch-*"]}):
        here.apply("large", model=MODEL, budget={"maxSlowdownPercent": 10})
        here.apply("urgent", model=MODEL, pod={"priorityClassName": here.name})
        here.apply("labelled", model=MODEL, labels={"kueue.x-k8s.io/priority-class": "high"}, suspend=True)
        here.explains("large", "Pending", "PodRejected", "exceeded quota")
        here.explains("urgent", "Failed", "InvalidSpec", "policy.priorityClasses")
        here.explains("labelled", "Failed", "InvalidSpec", "policy.priorityClasses")
    here.pod("large"), here.pod("urgent")
    assert [here.wait(name)["run"]["number"] for name in ("large", "urgent")] == [2, 2]


def test_a_profile_that_goes_from_one_node_to_two_gets_a_claim_that_both_can_mount(here):
    here.apply("p", model=MODEL)
    here.pod("p")
    here.edit("p", nodes=2)
    assert here.wait("p", lambda status: len(status.get("instances", ())) == 2)["resultsClaim"] == "p-results-shared"
    assert [each["spec"]["accessModes"] for each in here.list("pvc")] == [["ReadWriteOnce"], ["ReadWriteMany"]]
    here.edit("p", nodes=1)
    assert here.wait("p")["resultsClaim"] == "p-results"


def test_what_real_jobs_set_reaches_the_pod_and_the_users_containers_stay_restricted(here):
    volumes = [
        {"secretName": "token", "mountPath": "/token"},
        {"emptyDir": {"name": "code"}, "mountPath": "/code"},
        {"emptyDir": {"name": "code"}, "mountPath": "/git"},
        {"emptyDir": {}, "mountPath": "/opt/venv"},
        {"emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}, "mountPath": "/dev/shm"},
    ]
    settings = {
        "initContainers": [
            {"name": "fetch", "image": "git", "command": ["echo", "$(HOME)"]},
            {"name": "proxy", "image": "proxy", "restartPolicy": "Always"},
        ],
        "schedulerName": "volcano",
        "supplementalGroups": [44, 109],
        "resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "two-gpus"}],
    }
    storage = {"storage": {"secretName": "bucket"}, "output": {"path": "s3://a/b"}}
    here.apply("p", model=MODEL, gpus=2, volumes=volumes, pod=settings, **storage)
    pod = here.pod("p")
    spec, by_name = pod["spec"], containers(pod)
    assert list(by_name) == ["fetch", "proxy", "prepare", "profile", "publish"]
    assert (spec["schedulerName"], spec["securityContext"]["supplementalGroups"]) == ("volcano", [44, 109])
    assert "by volcano" in here.wait("p")["message"] and spec["resourceClaims"] == settings["resourceClaims"]
    assert [name for name, each in by_name.items() if "claims" in each["resources"]] == ["profile"]
    assert "nvidia.com/gpu" not in str(by_name["profile"]["resources"])
    mounts = {each["mountPath"]: each for each in by_name["profile"]["volumeMounts"]}
    assert mounts["/token"]["readOnly"] and "readOnly" not in mounts["/code"]
    assert mounts["/code"]["name"] == mounts["/git"]["name"] != mounts["/dev/shm"]["name"]
    for own in (by_name["fetch"], by_name["proxy"]):
        assert own["securityContext"] == by_name["profile"]["securityContext"] and "envFrom" not in own
        assert own["volumeMounts"] == [each for each in mounts.values() if each["name"] != "scratch"]
        assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in own["env"]
    assert "/opt/venv" in mounts and "/opt/venv" not in str(by_name["prepare"]["volumeMounts"])
    assert by_name["fetch"]["command"] == ["echo", "$$(HOME)"]


def test_a_default_memory_limit_that_is_too_small_for_torch_is_raised(here):
    here.kubectl.apply(limit_range(LIMIT_RANGES["small defaults"]))
    here.apply("p", model=MODEL, gpus=0)
    resources = containers(here.pod("p"))["profile"]["resources"]
    assert resources == {"requests": SMALL["defaultRequest"], "limits": {"cpu": "200m", "memory": "512Mi"}}
