"""Init containers, sidecars and copies of Jobs."""

from hack.cluster import images
from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from tests.commands import ROOT, factory
from tests.pods.test_nodes import ONE_THREAD

FETCHED = {"emptyDir": {}, "mountPath": "/fetched"}


def shell(name, script, **more):
    return {"name": name, "image": images.PAUSE, "command": ["sh", "-c", script], **more}


def test_init_containers_and_sidecars_work_and_their_failures_are_named(here):
    here.kubectl("create", "secret", "generic", "token", "--from-literal=key=s3cret")
    token = {"secretName": "token", "mountPath": "/token"}
    fetch = shell("fetch", 'test "$(cat /token/key) $(id -G)" = "s3cret 1000 44" && cp /code/models.py /fetched/')
    ready = {"exec": {"command": ["test", "-e", "/fetched/go"]}, "periodSeconds": 1}
    sidecar = shell("proxy", "trap exit TERM; touch /fetched/go; sleep inf & wait", restartPolicy="Always")
    pod = {"initContainers": [fetch, sidecar | {"startupProbe": ready}], "supplementalGroups": [44]}
    here.run(
        "p", model=factory("waiting_for", folder="/fetched", path="/fetched/go"), volumes=[FETCHED, token], pod=pod
    )
    failing = [sidecar, shell("fetch", "echo no such branch; exit 3")]
    here.run("fails", volumes=[FETCHED], pod={"initContainers": failing})
    here.run("hangs", pod={"initContainers": [shell("serve", "trap exit TERM; sleep inf & wait")]}, timeoutSeconds=2)
    here.run("crashes", pod={"initContainers": [shell("proxy", "exit 1", restartPolicy="Always", startupProbe=ready)]})
    here.explains("fails", "Failed", "WorkloadFailed", "init container fetch", "status 3", "no such branch")
    here.explains("hangs", "Failed", "TimedOut", "init container serve", "restartPolicy: Always")
    here.explains("crashes", "Pending", "PodRejected", "sidecar proxy")
    here.kubectl("delete", "modelprofile", "crashes")
    here.succeeded("p")
    wait_for(lambda: not here.holding_pods(), "all pods to end")


def test_the_copy_of_a_job_is_profiled_and_cannot_touch_its_checkpoints(here, tmp_path):
    here.kubectl.apply(claim("checkpoints"))
    (checkpoint := here.claim_folder("checkpoints") / "last.pt").write_text("a week of training")
    checkpoint.chmod(0o666)
    here.kubectl("create", "configmap", "training-code", f"--from-file={ROOT}/examples/scripts/train.py")
    trainer = {
        "name": "trainer",
        "image": images.RUNNER,
        "command": ["sh", "-c", "echo lost > /out/last.pt; exec python3 /code/$(PROGRAM)"],
        "env": [{"name": "PROGRAM", "value": "train.py"}, *ONE_THREAD["env"]],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}, {"name": "out", "mountPath": "/out"}],
    }
    volumes = [
        {"name": "code", "configMap": {"name": "training-code"}},
        {"name": "out", "persistentVolumeClaim": {"claimName": "checkpoints"}},
    ]
    template = {"spec": {"containers": [trainer], "volumes": volumes, "restartPolicy": "Never"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}}
    here.kubectl.apply(job | {"spec": {"suspend": True, "template": template}})
    here.plugin("submit", "--from=job/train", "--requests=20")
    assert here.succeeded("train-profile")["summary"]["latencyP50Ms"] > 0
    assert checkpoint.read_text() == "a week of training"
