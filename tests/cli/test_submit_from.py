import json
import subprocess

import pytest
import yaml

from tests.commands import modelprofile

TRAINER = {
    "name": "trainer",
    "image": "trainer:1",
    "command": ["python", "train.py"],
    "resources": {"limits": {"nvidia.com/gpu": "2", "memory": "8Gi"}},
    "volumeMounts": [{"name": "checkpoints", "mountPath": "/checkpoints/"}],
}
CLAIM = {"name": "checkpoints", "persistentVolumeClaim": {"claimName": "ckpt"}}


def template(*others, labels=None, pod=None, **changes):
    spec = {"containers": [*others, TRAINER | changes], "volumes": [CLAIM], "restartPolicy": "Never"} | (pod or {})
    return {"metadata": {"labels": labels or {}}, "spec": spec}


def workload(kind, spec):
    version = {"Pod": "v1", "Deployment": "apps/v1", "PyTorchJob": "kubeflow.org/v1"}.get(kind, "batch/v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "train"}, "spec": spec}


def job(*others, **changes):
    return workload("Job", {"template": template(*others, **changes)})


@pytest.fixture
def copy(tmp_path):
    def copy(*objects, flags=(), expect=0):
        (tmp_path / "original.yaml").write_text(yaml.safe_dump_all(objects))
        done = modelprofile("submit", "--from", tmp_path / "original.yaml", "--dry-run", *flags, expect=expect)
        return (yaml.safe_load(done.stdout) or {}).get("spec"), done.stderr

    return copy


@pytest.mark.parametrize(
    "original",
    [
        job(),
        workload("Pod", template()["spec"]),
        workload("Deployment", {"replicas": 3, "selector": {}, "template": template()}),
        workload("CronJob", {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": template()}}}),
    ],
    ids=lambda original: original["kind"],
)
def test_each_kind_gives_the_same_profile_with_its_claims_read_only(copy, original):
    spec, notes = copy(original)
    assert spec == {
        "script": {"command": ["python", "train.py"]},
        "image": "trainer:1",
        "gpus": 2,
        "volumes": [{"claimName": "ckpt", "mountPath": "/checkpoints"}],
        "pod": {"resources": {"limits": {"memory": "8Gi"}}},
    }
    assert "--writable ckpt" in notes and ("schedule" in notes) == (original["kind"] == "CronJob")


@pytest.mark.parametrize("name", ["ckpt", "/checkpoints/"])
def test_a_claim_is_writable_only_when_asked_for(copy, name):
    spec, notes = copy(job(), flags=["--writable", name])
    assert spec["volumes"][0]["readOnly"] is False and "ckpt" not in notes and "runs as user 1000" in notes


def test_whatever_is_left_behind_is_named(copy):
    mounts = [{"name": "rdma", "mountPath": "/dev/infiniband"}]
    pod = {"hostNetwork": True, "volumes": [{"name": "rdma", "hostPath": {"path": "/dev"}}], "fieldOfTheFuture": 1}
    context = {"privileged": True, "capabilities": {"add": ["IPC_LOCK"]}, "runAsUser": 7, "runAsGroup": 8}
    spec, notes = copy(job(pod=pod, volumeMounts=mounts, securityContext=context, lifecycle={"preStop": {}}))
    named = ("hostPath", "hostNetwork", "fieldOfTheFuture", "privileged", "capabilities.add", "trainer.lifecycle")
    assert [word for word in named if word not in notes] == [] and "volumes" not in spec
    assert (spec["pod"]["runAsUser"], spec["pod"]["supplementalGroups"]) == (7, [8])


def test_no_service_takes_the_copy_for_the_original(copy):
    labels = {"app": "web", "tier": "gpu", "track": "a", "team": "vision", "kueue.x-k8s.io/queue-name": "q"}
    original = workload(
        "Deployment", {"selector": {"matchLabels": {"tier": "gpu"}}, "template": template(labels=labels)}
    )
    spec, notes = copy(original, {"kind": "Service", "spec": {"selector": {"track": "a"}}})
    assert (spec["labels"], spec["queueName"]) == ({"team": "vision"}, "q") and "app, tier, track" in notes


def test_other_containers_and_their_volumes_come_along(copy):
    fetch = {
        "name": "prepare",
        "image": "git",
        "args": ["clone"],
        "volumeMounts": [{"name": "code", "mountPath": "/git"}],
    }
    files = {"name": "files", "configMap": {"name": "cfg", "items": [{"key": "a", "path": "run.yaml"}]}}
    mounts = [{"name": "code", "mountPath": "/code"}, {"name": "files", "mountPath": "/etc/run"}]
    pod = {"initContainers": [fetch], "volumes": [{"name": "code", "emptyDir": {}}, files]}
    beside = [{"name": name, "image": name} for name in ("logs", "istio-proxy")]
    spec, notes = copy(job(*beside, pod=pod, volumeMounts=mounts))
    assert spec["pod"]["initContainers"] == [
        {"name": "prepare-0", "image": "git", "args": ["clone"]},
        {"name": "logs", "image": "logs", "restartPolicy": "Always"},
    ]
    assert spec["volumes"] == [
        {"emptyDir": {"name": "code"}, "mountPath": "/code"},
        {"configMapName": "cfg", "mountPath": "/etc/run/run.yaml", "subPath": "a"},
        {"emptyDir": {"name": "code"}, "mountPath": "/git"},
    ]
    assert "istio-proxy" in notes


def test_the_command_gets_the_words_that_kubernetes_would_give_it(copy):
    env = [
        {"name": "RATE", "value": "0.1 x"},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    words = ["--rate=$(RATE)", "$$(RATE)", "$(unknown)", "", "it's $HOME"]
    expected = ["--rate=0.1 x", "$(RATE)", "$(unknown)", "", "it's $HOME"]
    assert copy(job(env=env, args=words))[0]["script"]["command"][2:] == expected
    command = copy(job(env=env, command=["printf", "%s\\n"], args=[*words, "$(POD)!"]))[0]["script"]["command"]
    printed = subprocess.run(command, env={"POD": "a b", "PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert printed.stdout.splitlines() == [*expected, "a b!"]


def test_the_copys_ranks_never_join_the_originals(copy):
    env = [{"name": "MASTER_ADDR", "value": "train-0.ranks"}, {"name": "RANK", "value": "3"}]
    pods = template(env=env, command=["torchrun", "--rdzv-endpoint=train-0.ranks.svc:29500", "/data/train-0.py"])
    spec, _ = copy(workload("Job", {"completionMode": "Indexed", "completions": 2, "parallelism": 2, "template": pods}))
    assert spec["nodes"] == 2 and "ranks" not in json.dumps(spec)
    assert spec["script"]["command"][2] == 'exec torchrun --rdzv-endpoint="${MASTER_ADDR}":29500 /data/train-0.py'
    alone, _ = copy(workload("Pod", template(env=env)["spec"]))
    variables = {each["name"]: each["value"] for each in alone["pod"]["env"]}
    assert (variables["MASTER_ADDR"], variables["RANK"], variables["WORLD_SIZE"]) == ("127.0.0.1", "0", "1")


@pytest.mark.parametrize(
    ("command", "expect"),
    [
        (["torchrun", "--rdzv_endpoint=etcd:2379", "a.py"], 2),
        (["torchrun", "--master-addr", "$(HEAD)", "a.py"], 2),
        (["sh", "-c", "MASTER_ADDR='10.0.0.7' python a.py"], 2),
        (["python", "a.py", "--dist-url", "tcp://train-0.ranks:23456"], 2),
        (["torchrun", "--rdzv_endpoint=localhost:0", "a.py", "--dist-url", "env://"], 0),
    ],
)
def test_a_command_that_names_the_originals_rendezvous_is_refused(copy, command, expect):
    _, notes = copy(job(command=command, env=[{"name": "HEAD", "value": "head.ranks"}]), expect=expect)
    assert ("join the original's ranks" in notes) == bool(expect)


def test_a_pytorch_job_keeps_its_number_of_nodes_and_processes(copy):
    roles = {"Worker": {"replicas": 3, "template": template(image="other")}, "Master": {"template": template()}}
    spec, notes = copy(workload("PyTorchJob", {"nprocPerNode": "2", "pytorchReplicaSpecs": roles}))
    assert (spec["nodes"], spec["image"]) == (4, "trainer:1") and "template of Worker" in notes
    assert spec["pod"]["env"] == [{"name": "PET_NPROC_PER_NODE", "value": "2"}]


def test_a_command_that_only_the_image_knows_is_asked_for(copy):
    original = job(command=None, args=["--epochs=2"])
    assert "-- python train.py --epochs=2" in copy(original, expect=2)[1]
    assert copy(original, flags=["--", "python", "-m", "a"])[0]["script"]["command"] == ["python", "-m", "a"]


@pytest.mark.parametrize(
    ("objects", "flags", "words"),
    [
        ([job(), job()], [], "has 2"),
        ([{"kind": "StatefulSet"}], [], "has none"),
        ([workload("Job", {"template": "x"})], [], "not a valid Job"),
        ([job(TRAINER | {"name": "other"})], [], "--container: other, trainer"),
        ([job()], ["--writable", "ckpd"], "ckpd is neither"),
    ],
)
def test_bad_input_is_named(copy, objects, flags, words):
    assert words in copy(*objects, flags=flags, expect=2)[1]
