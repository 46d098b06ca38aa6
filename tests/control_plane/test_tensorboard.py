import pytest

from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from tests.control_plane.test_runs import MODEL, timed_out

NAME = "p-tensorboard"
ON_SHARED = {"volumes": [{"claimName": "shared", "mountPath": "/data"}], "output": {"path": "/data/log"}}


def spec_of(here, kind):
    return here.kubectl.get(kind, NAME)["spec"]


def test_it_is_put_back_when_deleted_or_edited_and_removed_when_disabled(here):
    timed_out(here, tensorboard={"enabled": True})
    here.condition("p", "TensorBoardReady", "Starting")
    deployment, ports = spec_of(here, "deployment"), spec_of(here, "service")["ports"]
    (mount,) = (
        each for each in deployment["template"]["spec"]["containers"][0]["volumeMounts"] if each["name"] != "tmp"
    )
    assert mount["readOnly"] and deployment["replicas"] == 1
    for meddle in (
        lambda: here.kubectl("delete", "deployment,service", NAME),
        lambda: here.kubectl("scale", "deployment", NAME, "--replicas=3"),
        lambda: here.patch("deployment", NAME, {"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}),
        lambda: here.patch("service", NAME, {"spec": {"type": "NodePort"}}),
        lambda: here.kubectl("label", "service", NAME, "modelprofile.dev/profile-uid-"),
    ):
        meddle()
        wait_for(
            lambda: (spec_of(here, "deployment"), spec_of(here, "service")["ports"]) == (deployment, ports),
            "repair",
            20,
        )
    wait_for(lambda: here.list("services", "--selector=modelprofile.dev/profile-uid"), "the label to return")
    here.edit("p", tensorboard={"enabled": False})
    wait_for(lambda: not here.names("deployments,services"), "TensorBoard to go")


@pytest.mark.parametrize(("mode", "replicas"), [("ReadWriteOnce", 0), ("ReadWriteMany", 1)])
def test_it_gives_a_single_node_claim_up_to_any_run(here, mode, replicas):
    here.kubectl.apply(claim("shared", mode))
    timed_out(here, tensorboard={"enabled": True}, **ON_SHARED)
    here.apply("other", model=MODEL, volumes=ON_SHARED["volumes"])
    here.pod("other")
    assert spec_of(here, "deployment")["replicas"] == replicas
    here.kubectl("delete", "modelprofile", "other")
    wait_for(lambda: spec_of(here, "deployment")["replicas"] == 1, "TensorBoard to return")
    here.edit("p", startTimeoutSeconds=600)
    here.pod("p")
    assert spec_of(here, "deployment")["replicas"] == replicas


def test_it_stops_after_its_time_unless_told_otherwise(here):
    timed_out(here, tensorboard={"enabled": True, "stopAfterSeconds": 1})
    here.condition("p", "TensorBoardReady", "Stopped")
    assert spec_of(here, "deployment")["replicas"] == 0
    here.edit("p", tensorboard={"stopAfterSeconds": 0})
    here.condition("p", "TensorBoardReady", "Starting")
    assert spec_of(here, "deployment")["replicas"] == 1


def test_the_plugin_does_not_wait_for_one_that_cannot_start(here):
    timed_out(here, "absent", tensorboard={"enabled": True}, **ON_SHARED)
    assert "shared does not exist" in here.plugin("tensorboard", "absent", expect=2).stderr
    timed_out(here, pod={"fsGroup": 2000})
    here.kubectl("create", "quota", "q", "--hard=pods=0")
    here.edit("p", tensorboard={"enabled": True})
    assert "quota" in here.plugin("tensorboard", "p", expect=2).stderr
    assert spec_of(here, "deployment")["template"]["spec"]["securityContext"]["supplementalGroups"] == [2000]


def test_pods_that_the_garbage_collector_misses_are_removed(plane, here):
    for name in ("p", "kept"):
        timed_out(here, name, tensorboard={"enabled": True})
    wait_for(lambda: len(here.names("replicasets")) == 2, "both TensorBoards")
    kept = here.names("replicasets")[0]
    plane.kill("kube-controller-manager")
    try:
        here.kubectl("delete", "deployment", NAME)
        wait_for(lambda: here.names("replicasets") == [kept], "the old ReplicaSet to go")
    finally:
        plane.start_controllers()


def test_a_strangers_service_is_left_alone(here):
    here.kubectl("create", "service", "clusterip", NAME, "--tcp=80")
    before = here.kubectl.get("service", NAME)
    here.apply("p", model=MODEL, tensorboard={"enabled": True})
    here.condition("p", "TensorBoardReady", "NameConflict")
    assert NAME in here.event("p", "NameConflict")["message"]
    here.pod("p")
    assert here.kubectl.get("service", NAME) == before and here.names("deployments") == []
    here.kubectl("delete", "service", NAME)
    here.condition("p", "TensorBoardReady", "NoResults")


def test_opening_it_to_the_world_needs_the_administrator(here):
    here.apply("p", model=MODEL, tensorboard={"enabled": True, "expose": "LoadBalancer"})
    assert "policy.expose" in here.condition("p", "TensorBoardReady", "InvalidSpec")["message"]
    assert here.names("services") == []
