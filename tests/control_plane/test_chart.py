import shutil

import pytest
import yaml

from hack.cluster.cluster import SYSTEM_NAMESPACE
from hack.cluster.kubectl import KubectlError, wait_for
from hack.cluster.local_operator import LocalOperator, install_chart
from hack.tools import CHART, ROOT
from tests.control_plane.test_runs import MODEL, timed_out
from tests.namespace import Namespace


def may(plane, verb, resource, release="modelprofile"):
    try:
        plane.kubectl("auth", "can-i", verb, resource, f"--as=system:serviceaccount:{SYSTEM_NAMESPACE}:{release}")
    except KubectlError:
        return False
    return True


def test_the_operator_has_only_the_rights_it_needs(plane):
    assert may(plane, "create", "jobs")
    refused = (
        "get secrets, list secrets, get configmaps, create pods, delete pvc, patch pvc, update mprof, delete mprof"
    )
    assert [request for request in refused.split(", ") if may(plane, *request.split())] == []


def test_the_operators_own_pod_is_restricted(plane):
    assert wait_for(lambda: plane.kubectl.within(SYSTEM_NAMESPACE).get("pods")["items"], "the pod to be admitted")


@pytest.mark.parametrize(("values", "words"), [({"imag": "x"}, "imag"), ({"image": ""}, "set image")])
def test_bad_values_are_refused(plane, values, words):
    with pytest.raises(KubectlError, match=words):
        install_chart(plane.kubectl, **values)


def test_the_plain_manifests_name_the_users_images_everywhere(plane):
    objects = list(yaml.safe_load_all(plane.kubectl("kustomize", str(ROOT / "deploy"))))
    (container,) = next(each for each in objects if each["kind"] == "Deployment")["spec"]["template"]["spec"][
        "containers"
    ]
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert variables["MODELPROFILE_IMAGE"] == container["image"] == "localhost/modelprofile-tools:dev"
    assert variables["MODELPROFILE_RUNNER_IMAGE"] == "localhost/modelprofile-runner:dev"
    plane.kubectl.within(SYSTEM_NAMESPACE)("apply", "--dry-run=server", "--kustomize", str(ROOT / "deploy"))


def test_an_upgrade_changes_the_crd_and_repeats_no_run_and_uninstalling_keeps_profiles(plane, here, operator, tmp_path):
    before = timed_out(here)
    newer = shutil.copytree(CHART, tmp_path / "chart")
    definition = yaml.safe_load((newer / "files/crd.yaml").read_text())
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["novelty"] = {"type": "integer", "default": 7}
    (newer / "files/crd.yaml").write_text(yaml.safe_dump(definition))
    try:
        install_chart(plane.kubectl, chart=newer, runnerImage="runner:2")
        wait_for(lambda: here.kubectl.get("modelprofile", "p")["spec"].get("novelty"), "the new default")
        operator.kill()
        operator.configure()
        operator.start()
        plane.kubectl.within(SYSTEM_NAMESPACE).helm("uninstall", "modelprofile")
        after = here.kubectl.get("modelprofile", "p")["status"]
        assert (after["jobName"], after["completionTime"]) == (before["jobName"], before["completionTime"])
        assert here.names("pvc") == ["p-results"]
    finally:
        operator.kill()
        install_chart(plane.kubectl)
        operator.configure()
        operator.start()


def test_named_namespaces_need_only_roles_and_get_their_own_policy(plane, watch, here, operator, tmp_path):
    second, gone, unwatched = (Namespace(plane.kubectl, watch) for _ in range(3))
    policy = {"allowRoot": True, "serviceAccounts": ["default"]}
    install_chart(
        plane.kubectl,
        "modelprofile-team",
        namespaces=[here.name, second.name, gone.name],
        crd={"install": False},
        policy=policy,
    )
    assert "modelprofile-team" not in plane.kubectl("get", "clusterroles,clusterrolebindings")
    gone.kubectl("delete", "rolebindings", "--all")
    team = LocalOperator(plane.kubectl, tmp_path, "modelprofile-team")
    operator.kill()
    try:
        team.start()
        unwatched.apply("p", model=MODEL)
        here.apply("p", model=MODEL, pod={"serviceAccountName": "default"})
        second.apply("p", model=MODEL, pod={"runAsUser": 0})
        assert here.pod("p")["spec"]["automountServiceAccountToken"] is False
        second.explains("p", "Pending", "PodRejected", "violates PodSecurity")
        assert unwatched.profile("p")["status"] == {"observedGeneration": -1}
    finally:
        team.kill()
        plane.kubectl.within(SYSTEM_NAMESPACE).helm("uninstall", "modelprofile-team")
        operator.start()
        second.clear()
        unwatched.clear()


def test_two_replicas_get_a_disruption_budget_that_selects_them_and_one_gets_none(plane):
    system = plane.kubectl.within(SYSTEM_NAMESPACE)
    assert system.get("poddisruptionbudgets")["items"] == []
    try:
        install_chart(plane.kubectl, operator={"replicas": 2})
        wait_for(lambda: system.get("pdb", "modelprofile")["status"]["expectedPods"] == 2, "the budget to find both")
        assert system.get("pdb", "modelprofile")["status"]["desiredHealthy"] == 1
    finally:
        install_chart(plane.kubectl)
