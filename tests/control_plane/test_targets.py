"""Who gets the sidecar, and what the operator may do to running pods. The tests play the node."""

import json
from datetime import UTC, datetime

import pytest
from kubernetes import client, config

from hack.cluster.cluster import SYSTEM_NAMESPACE
from hack.cluster.kubectl import KubectlError, wait_for
from hack.cluster.local_operator import install_chart
from modelprofile.api.sidecar import SIDECAR, has_sidecar
from modelprofile.api.target import TRACE_ANNOTATION, TRACEABLE_LABEL
from tests.control_plane.test_chart import may
from tests.namespace import Namespace
from tests.traceable import TRACEABLE, job, pod, template

OPERATOR = f"system:serviceaccount:{SYSTEM_NAMESPACE}:modelprofile"


def admitted(here, body):
    return json.loads(here.kubectl("create", "--filename=-", "--dry-run=server", "-o=json", stdin=json.dumps(body)))


def report_status(here, name, **status):
    here.patch("pod", name, {"status": {"phase": "Running"} | status}, "--subresource=status")


def start(here, name, labels, **container):
    here.kubectl.apply(pod(name, template(labels, "train", **container)))
    report_status(here, name)


def collector_state(here, profile, state):
    name = here.pod(profile)["metadata"]["name"]
    container = {"name": "profile", "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    report_status(here, name, podIP="10.0.0.9", podIPs=[{"ip": "10.0.0.9"}], containerStatuses=[container])
    return name


def start_collector(here, profile):
    return collector_state(here, profile, {"running": {"startedAt": f"{datetime.now(UTC):%FT%TZ}"}})


def annotation(here, name):
    return json.loads(here.kubectl.get("pod", name)["metadata"].get("annotations", {}).get(TRACE_ANNOTATION, "null"))


def test_it_is_off_until_the_administrator_turns_it_on(plane, here):
    here.apply("p", target={"pod": "train"})
    here.explains("p", "Failed", "InvalidSpec", "targets.enabled")
    assert not may(plane, "patch", "pods")
    assert not has_sidecar(admitted(here, pod("train", template(TRACEABLE, "train")))["spec"])


@pytest.fixture(scope="class")
def turned_on(plane, watch, operator):
    def install(**values):
        install_chart(plane.kubectl, **values)
        operator.kill()
        operator.configure()
        operator.start()

    install(targets={"enabled": True}, imagePullSecrets=[{"name": "registry"}])
    here = Namespace(plane.kubectl, watch)
    wait_for(lambda: has_sidecar(admitted(here, pod("a", template(TRACEABLE, "a")))["spec"]), "the policy to load")
    yield
    install()


@pytest.mark.usefixtures("turned_on")
class TestTurnedOn:
    def test_the_policy_and_the_printed_patch_add_the_same(self, here, tmp_path):
        content = template({"app": "a"}, "train")
        bare = {key: content["spec"]["containers"][0][key] for key in ("image", "securityContext")}
        own_daemon = bare | {"name": "own", "env": [{"name": "KINETO_USE_DAEMON", "value": "1"}]}
        content["spec"]["containers"] += [own_daemon, bare | {"name": "bare"}]
        content["spec"] |= {"automountServiceAccountToken": False, "imagePullSecrets": [{"name": "registry"}]}
        (file := tmp_path / "job.json").write_text(json.dumps(job("a", content)))
        patch = here.plugin("patch", file).stdout
        patched = json.loads(here.kubectl("patch", "--local", "-f", str(file), "--type=json", "-p", patch, "-o=json"))
        by_patch = admitted(here, pod("a", patched["spec"]["template"]))
        labelled = job("a", content | {"metadata": {"labels": {"app": "a"} | TRACEABLE}})["spec"]["template"]
        by_policy = admitted(here, pod("a", labelled))
        assert has_sidecar(by_policy["spec"]) and by_policy["spec"] == by_patch["spec"]
        assert all(by_policy["metadata"][key] == by_patch["metadata"][key] for key in ("labels", "annotations"))
        assert by_policy["spec"]["containers"][1]["env"] == own_daemon["env"]
        copy = ("submit", "--from", file, "--container=main", "--dry-run")
        of_plain_job = here.plugin(*copy).stdout
        file.write_text(json.dumps(patched))
        assert here.plugin(*copy).stdout == of_plain_job
        assert json.loads(here.plugin("patch", file).stdout) == []

    def test_the_sidecar_has_no_port_no_token_and_no_probe_and_keeps_a_pod_guaranteed(self, here):
        size = {"limits": {"cpu": "1", "memory": "1Gi"}}
        made = admitted(here, pod("a", template(TRACEABLE, "train", resources=size)))
        (sidecar,), (main,) = made["spec"]["initContainers"], made["spec"]["containers"]

        def has_token(container):
            return any(each["name"].startswith("kube-api-access") for each in container["volumeMounts"])

        assert sidecar["name"] == SIDECAR and has_token(main) and not has_token(sidecar)
        assert not {"ports", "startupProbe", "readinessProbe", "livenessProbe"} & sidecar.keys()
        assert made["status"]["qosClass"] == "Guaranteed"
        assert made["spec"]["imagePullSecrets"] == [{"name": "registry"}]

    def test_a_namespace_opts_in_for_all_but_our_own_pods_and_those_that_opt_out(self, here):
        def gets_sidecar(labels):
            return has_sidecar(admitted(here, pod("a", template(labels, "train")))["spec"])

        assert not gets_sidecar({})
        here.kubectl("label", "namespace", here.name, f"{TRACEABLE_LABEL}=true")
        wait_for(lambda: gets_sidecar({}), "the namespace's label to count")
        assert not gets_sidecar({TRACEABLE_LABEL: "false"})
        start(here, "train", {})
        here.apply("p", target={"pod": "train"})
        assert not has_sidecar(here.pod("p")["spec"])

    def test_the_operator_may_change_one_annotation_of_traceable_pods_and_nothing_else(self, here):
        start(here, "train", TRACEABLE)
        start(here, "plain", {})
        api = client.CoreV1Api(config.new_client_from_config(str(here.kubectl.kubeconfig)))
        api.api_client.set_default_header("Impersonate-User", OPERATOR)
        ours = {"metadata": {"annotations": {TRACE_ANNOTATION: "x"}}}

        def patch(name, change):
            # kubectl patch would get the pod first, which the operator may not.
            try:
                api.patch_namespaced_pod(name, here.name, change)
            except client.ApiException as error:
                return error.body
            return None

        assert patch("train", ours) is None
        assert "only its own pods" in patch("plain", ours)
        for change in (
            {"metadata": {"annotations": {"other": "x"}}},
            {"metadata": {"annotations": {"modelprofile.dev/kineto-config": None}}},
            {"metadata": {"labels": {"app": "x"}}},
            {"metadata": {"finalizers": ["example.com/x"]}},
            {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "x", "uid": "x"}]}},
            {"spec": {"activeDeadlineSeconds": 1}},
            {"spec": {"containers": [{"name": "main", "image": "other"}]}},
        ):
            assert "only the annotation" in patch("train", change)

    def test_only_labelled_pods_of_the_profiles_own_namespace_are_traced(self, plane, watch, here):
        start(Namespace(plane.kubectl, watch), "elsewhere", {"app": "far"} | TRACEABLE)
        start(here, "late", {"app": "late"})
        here.kubectl("label", "pod", "late", f"{TRACEABLE_LABEL}=true")
        start(here, "withdrawn", TRACEABLE)
        here.kubectl("label", "pod", "withdrawn", f"{TRACEABLE_LABEL}-")
        start(here, "train", TRACEABLE)
        here.kubectl.apply(pod("starting", template(TRACEABLE, "train")))
        cases = [
            ({"selector": {"app": "far"}}, "Failed", "TargetNotFound", "app=far"),
            ({"pod": "elsewhere"}, "Failed", "TargetNotFound", "named elsewhere"),
            ({"pod": "train", "container": "mian"}, "Failed", "TargetNotFound", "only main"),
            ({"selector": {"app": "late"}}, "Failed", "TargetNotTraceable", "create it again"),
            ({"pod": "withdrawn"}, "Failed", "TargetNotTraceable", TRACEABLE_LABEL),
            ({"selector": {"app,x": "y"}}, "Failed", "InvalidSpec", "not the name of a label"),
        ]
        for number, (target, *_) in enumerate(cases):
            here.apply(f"p{number}", target=target)
        for number, (_, *expected) in enumerate(cases):
            here.explains(f"p{number}", *expected)
        here.apply("early", target={"pod": "starting"})
        assert "the pod starting to start" in here.wait("early", phase="Pending")["message"]
        assert here.names("jobs") == []
        assert "TargetNotFound" in here.plugin("attach", "pod/nothing", expect=1).stdout

    def test_the_run_prefers_another_node_than_its_targets(self, here):
        start(here, "train", TRACEABLE)
        here.apply("p", target={"pod": "train"})
        (preference,) = here.pod("p")["spec"]["affinity"]["podAntiAffinity"][
            "preferredDuringSchedulingIgnoredDuringExecution"
        ]
        assert preference["podAffinityTerm"]["labelSelector"]["matchLabels"] == TRACEABLE

    def test_two_profiles_take_turns_with_tokens_of_their_own_and_no_gpu(self, here):
        start(here, "a", {"app": "x"} | TRACEABLE, resources={"limits": {"memory": "1Gi"}})
        start(here, "b", {"app": "x"} | TRACEABLE)
        here.apply("first", target={"selector": {"app": "x"}})
        here.apply("second", target={"pod": "b"})
        assert "nvidia.com/gpu" not in json.dumps(here.pod("first")["spec"])
        first = start_collector(here, "first")
        roster = wait_for(lambda: annotation(here, first), "the roster")
        assert [(each["name"], each["mostBytes"] >> 20) for each in roster["pods"]] == [("a", 16), ("b", 1024)]
        assert {annotation(here, name)["token"] for name in "ab"} == {roster["token"]}

        expiry = annotation(here, "a")["expires"]
        wait_for(lambda: annotation(here, first)["reminders"], "a change for a kubelet that missed the first")
        assert annotation(here, "a")["expires"] > expiry

        second = start_collector(here, "second")
        here.explains("second", "Pending", "Queued", "The profile first is tracing the pod b")
        assert annotation(here, "b")["token"] == roster["token"] and not annotation(here, second)

        collector_state(here, "first", {"terminated": {"exitCode": 1}})
        here.finished("first")
        token = wait_for(lambda: annotation(here, second), "the second roster")["token"]
        assert annotation(here, "b")["token"] == token != roster["token"]
        assert annotation(here, "a") is None


@pytest.mark.parametrize(
    "spec",
    [
        {"target": {}},
        {"target": {"selector": {}}},
        {"target": {"pod": "a", "seconds": 61}},
        {"target": {"pod": "a"}, "nodes": 2},
        {"target": {"pod": "a"}, "profiler": {"withStack": True}},
    ],
)
def test_the_api_server_refuses_a_target_that_is_not_bounded(here, spec):
    with pytest.raises(KubectlError, match="target"):
        here.apply("p", **spec)
