import json
import subprocess
import sys

import pytest
import yaml

from hack.cluster.control_plane import free_port
from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from modelprofile.api.pod import Pod
from modelprofile.api.restricted import restricted_container, restricted_context
from modelprofile.api.run import REQUEST_VARIABLE
from tests.cli.test_submit_from import job
from tests.commands import manifest, modelprofile
from tests.control_plane.test_runs import MODEL, containers

ARENA = """--name=resnet18-profile --image=mine:1 --image-pull-policy=Always --gpus=1 --cpu=2 --memory=4Gi
--data=model-pvc:/data --model-config-file=/data/config.json --report-path=/data/log --tensorboard
--tensorboard-image=old:1 --loglevel=info --env=A=b=c --selector=pool=gpu --toleration=all
--toleration=team=ml:NoSchedule,Equal --concurrency=5 --requests=0 --duration=60"""


def started(here, *arguments):
    command = [sys.executable, "-m", "kubectl_modelprofile", "-n", here.name, *arguments]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=here.plugin_environment()
    )


def test_arenas_flags_give_a_manifest_that_the_cluster_accepts(here):
    profile = yaml.safe_load(here.plugin("submit", *ARENA.split(), "--dry-run", "-o", "yaml").stdout)
    amounts = {"cpu": "2", "memory": "4Gi"}
    assert profile["spec"] == {
        "model": {"configFile": "/data/config.json"},
        "gpus": 1,
        "image": "mine:1",
        "imagePullPolicy": "Always",
        "volumes": [{"claimName": "model-pvc", "mountPath": "/data"}],
        "output": {"path": "/data/log"},
        "benchmark": {"concurrency": 5, "durationSeconds": 60},
        "tensorboard": {"enabled": True},
        "pod": {
            "resources": {"requests": amounts, "limits": amounts},
            "env": [{"name": "A", "value": "b=c"}],
            "nodeSelector": {"pool": "gpu"},
            "tolerations": [
                {"operator": "Exists"},
                {"key": "team", "value": "ml", "effect": "NoSchedule", "operator": "Equal"},
            ],
        },
    }
    assert here.names("modelprofiles") == []
    here.plugin("submit", *ARENA.split())
    here.pod("resnet18-profile")
    assert "unchanged" in here.plugin("submit", *ARENA.split()).stderr


def test_a_manifest_that_run_accepts_is_submitted_as_the_clean_one(here, tmp_path):
    same = {"model": MODEL, "pod": {"resources": {"limits": {"cpu": 2, "memory": 2**34}}}}
    here.apply("p", **same, gpus=2, budget={"maxLatencyP50Ms": 5}, tensorboard={"enabled": True})
    here.pod("p")
    typed = manifest("p", **same, gpus="2", budget={"maxLatencyP50Ms": "5"}, tensorboard={"enabled": "true"})
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(typed))
    assert "unchanged" in here.plugin("submit", tmp_path / "p.yaml").stderr


def test_list_get_and_delete(here, tmp_path):
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(manifest("p", model=MODEL)))
    here.plugin("submit", tmp_path / "p.yaml")
    pod = here.pod("p")["metadata"]["name"]
    assert here.plugin("list").stdout.splitlines()[1].split()[:3] == ["p", "Pending", "Starting"]
    assert here.name in here.plugin("list", "-A", "-o", "wide").stdout
    assert all(words in here.plugin("get", "p").stdout for words in ("/data/m.pt", pod, "being scheduled"))
    assert json.loads(here.plugin("get", "p", "-o", "json").stdout)["metadata"]["name"] == "p"
    assert "has not finished" in here.plugin("pull", "p", expect=2).stderr
    assert "kubectl patch" in here.plugin("tensorboard", "p", expect=2).stderr
    completion = here.kubectl.command("__complete", "modelprofile", "get", "-n", here.name, "")
    choices = subprocess.run(
        [completion[0], *completion[2:]], env=here.plugin_environment(), capture_output=True, text=True
    )
    assert "p" in choices.stdout.split()
    here.plugin("delete", "p")
    assert here.names("modelprofiles") == []


@pytest.mark.parametrize(("spec", "status"), [({"startTimeoutSeconds": 1}, 1), ({"pod": {"runAsUser": 0}}, 2)])
def test_waiting_exits_as_run_does(here, tmp_path, spec, status):
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(manifest("p", model=MODEL, **spec)))
    assert "Failed" in here.plugin("submit", "-f", tmp_path / "p.yaml", "--wait", expect=status).stdout


def test_each_way_of_not_getting_an_answer_gets_one_clear_line(plane, here, tmp_path):
    here.kubectl("create", "serviceaccount", "nobody")
    plane.write_kubeconfig(tmp_path / "no-rights", here.kubectl("create", "token", "nobody").strip())
    ours = plane.kubectl.kubeconfig.read_text()
    (tmp_path / "no-cluster").write_text(ours.replace(f":{plane.port}", f":{free_port()}"))
    for kubeconfig, words in (
        (tmp_path / "no-rights", "no rights"),
        (tmp_path / "no-cluster", "cannot reach a cluster"),
        (plane.kubectl.kubeconfig, "no profile named absent"),
    ):
        errors = here.plugin("get", "absent", "--kubeconfig", kubeconfig, expect=2).stderr
        assert words in errors and errors.count("\n") == 1


def test_a_login_prompt_is_shown_while_it_waits(plane, here, tmp_path):
    config = yaml.safe_load(plane.kubectl.kubeconfig.read_text())
    protocol = {"apiVersion": "client.authentication.k8s.io/v1"}
    credential = protocol | {"kind": "ExecCredential", "status": {"token": config["users"][0]["user"]["token"]}}
    login = (
        f"echo enter the code >&2; until [ -e {tmp_path}/entered ]; do sleep 0.1; done; echo '{json.dumps(credential)}'"
    )
    config["users"][0]["user"] = {
        "exec": protocol | {"command": "sh", "args": ["-c", login], "interactiveMode": "Never"}
    }
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    with started(here, "list", f"--kubeconfig={tmp_path}/config") as listing:
        assert listing.stderr.readline() == "enter the code\n"
        (tmp_path / "entered").touch()
        assert listing.wait() == 0


def test_waiting_outlasts_a_restart_of_the_api_server(plane, here, tmp_path):
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(manifest("p", model=MODEL)))
    with started(here, "submit", tmp_path / "p.yaml", "--wait") as waiting:
        assert any("Pending" in line for line in waiting.stderr)
        plane.kill("kube-apiserver")
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(3)
        plane.start_api_server()
        here.edit("p", pod={"runAsUser": 0})
        output, errors = waiting.communicate()
        assert "InvalidSpec" in output, errors


def test_a_cluster_without_the_crd_gets_one_clear_line(bare_plane, here):
    errors = here.plugin("list", "--kubeconfig", bare_plane.kubectl.kubeconfig, expect=2).stderr
    assert "install the chart" in errors and errors.count("\n") == 1


def test_several_nodes_are_refused_a_single_node_claim_at_once(here):
    here.kubectl.apply(claim("data"))
    here.apply("p", model=MODEL, nodes=2, volumes=[{"claimName": "data", "mountPath": "/data"}])
    here.explains("p", "Failed", "InvalidSpec", "data", "ReadWriteMany")
    assert here.names("jobs") == []


def test_cluster_commands_import_nothing_heavy_or_unix_only():
    modules = ["submit", "inspect", "logs", "results", "runs", "rerun", "tensorboard", "top"]
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'kopf', 'kubernetes', 'fcntl', 'resource', 'pwd'])); "
    )
    program += "; ".join(f"import kubectl_modelprofile.cluster.{module}" for module in modules)
    subprocess.run(
        [sys.executable, "-c", f"{program}; import kubectl_modelprofile.compare, kubectl_modelprofile.local.analyze"],
        check=True,
    )
    assert "complete" in modelprofile("completion", "bash").stdout


def test_generate_name_gives_a_new_profile_each_time(here, tmp_path):
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(manifest(model=MODEL) | {"metadata": {"generateName": "nightly-"}}))
    said = sorted(here.plugin("submit", tmp_path / "p.yaml").stderr.split()[0] for _ in range(2))
    assert said == here.names("modelprofiles") and said[0].startswith("nightly-")


def test_kwargs_reach_the_pod_whole_or_are_refused_with_the_way_to_write_them(here, tmp_path):
    def model(**arguments):
        return {"factory": "nets:build", "inputs": [{"shape": [1]}], **arguments}

    def arguments_in_pod(name):
        (variable,) = (
            each for each in containers(here.pod(name))["prepare"]["env"] if each["name"] == REQUEST_VARIABLE
        )
        return json.loads(variable["value"])["model"]["kwargsJson"]

    kwargs = {"weights": None, "p": 1.0, "layers": {"b": 1, "a": [2.0]}}
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(manifest("p", model=model(kwargs=kwargs)), sort_keys=False))
    here.plugin("submit", tmp_path / "p.yaml")
    assert arguments_in_pod("p") == json.dumps(kwargs)
    here.apply("applied", model=model(kwargs={"weights": None, "p": 0.5}))
    advised = here.explains("applied", "Failed", "InvalidSpec", "kwargsJson")["message"].split("'")[1]
    here.apply("applied", model=model(kwargsJson=advised))
    assert json.loads(arguments_in_pod("applied")) == {"weights": None, "p": 0.5}


def test_a_job_and_its_live_pod_are_copied_from_the_cluster_with_nothing_to_report(here):
    restricted = {"securityContext": restricted_context(Pod())}
    original = job(labels={"team": "a"}, pod=restricted, securityContext=restricted_container(read_only=False))
    here.kubectl.apply(original)
    (pod,) = wait_for(lambda: here.names("pods"), "the Job's pod")
    for name, source in (("train-profile", "job/train"), (f"{pod}-profile", f"pod/{pod}")):
        assert here.plugin("submit", "--from", source, "--writable=ckpt").stderr == f"{name} submitted\n"
        copy = here.pod(name)
        assert containers(copy)["profile"]["image"] == "trainer:1" and copy["metadata"]["labels"]["team"] == "a"
    assert "not found" in here.plugin("submit", "--from", "job/absent", expect=2).stderr
