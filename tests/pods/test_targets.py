"""Jobs that are running already, traced through the sidecar that their label brings."""

from hack.cluster import images
from hack.cluster.kubectl import wait_for
from modelprofile.api.sidecar import SIDECAR, TRACES_ROOT
from modelprofile.api.target import TRACE_ANNOTATION
from tests.traceable import TRACEABLE, deployment, job, restarts, running, template

_KILL_THE_SIDECAR = "kill -9 $(cat /proc/1/task/1/children)"


def start_gloo_job(here):
    meeting = [{"name": "MASTER_ADDR", "value": "ranks-0.ranks"}, {"name": "MASTER_PORT", "value": "29500"}]
    content = running({"app": "ranks"} | TRACEABLE, "straggler", env=meeting)
    content["spec"]["subdomain"] = "ranks"
    service = {"clusterIP": "None", "selector": {"app": "ranks"}, "publishNotReadyAddresses": True}
    here.kubectl.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "ranks"}, "spec": service},
        job("ranks", content, completionMode="Indexed", completions=2, parallelism=2),
    )


def stepping_pods(here, app, count):
    def stepping():
        names = [pod["metadata"]["name"] for pod in here.list("pods", f"--selector=app={app}")]
        return len(names) == count and all("step " in here.kubectl("logs", name) for name in names) and names

    return sorted(wait_for(stepping, f"{app} to take steps", 120, 1))


def test_running_jobs_are_diagnosed_and_keep_running(here):
    here.kubectl.apply(
        deployment("trainer", running({"app": "trainer"} | TRACEABLE, "slow_loader")),
        job("brief", template(TRACEABLE, "true", image=images.TOOLS)),
    )
    start_gloo_job(here)
    try:
        (trainer,), ranks = stepping_pods(here, "trainer", 1), stepping_pods(here, "ranks", 2)
        here.kubectl("wait", "--for=condition=Complete", "job/brief", "--timeout=60s")

        def in_sidecar(script):
            return here.kubectl("exec", trainer, "-c", SIDECAR, "--", "sh", "-c", script)

        assert "token" not in in_sidecar("ls /var/run/secrets/kubernetes.io/serviceaccount")
        in_sidecar(_KILL_THE_SIDECAR)

        here.apply("ranks", target={"selector": {"app": "ranks"}})
        here.apply("trainer", target={"selector": {"app": "trainer"}})
        attached = here.plugin("attach", trainer).stdout
        assert "InputBound" in attached and "traced" in attached
        status = here.succeeded("trainer")
        assert status["summary"]["bottleneck"] == "InputBound" and "timings are traced ones" in status["message"]
        assert list(here.results(status).glob("traces/*.gz")) and status["history"][0]["summary"]["traced"]

        report = here.report(here.succeeded("ranks"))
        assert [worker["name"].partition("_")[0] for worker in report["workers"]] == ranks
        straggler = next(finding for finding in report["findings"] if finding["id"] == "Straggler")
        assert straggler["ranks"] == [1] and ranks[1] in straggler["evidence"]

        assert "trace-" not in in_sidecar(f"ls -R {TRACES_ROOT}")
        for name in (trainer, *ranks):
            pod = here.kubectl.get("pod", name)
            assert (pod["status"]["phase"], restarts(pod)) == ("Running", 0)
            assert TRACE_ANNOTATION not in pod["metadata"]["annotations"]
    finally:
        here.kubectl("delete", "deployment/trainer", "job/ranks", "--wait=false")


def test_a_traceable_pod_starts_while_the_operator_is_down(here, no_operator):
    here.kubectl.apply(job("brief", template(TRACEABLE, "printenv", "KINETO_USE_DAEMON", image=images.TOOLS)))
    here.kubectl("wait", "--for=condition=Complete", "job/brief", "--timeout=60s")
