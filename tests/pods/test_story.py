import itertools
import json

import pytest

from hack.cluster.demo import claim, example_profile, stock_model_claim
from hack.cluster.kubectl import KubectlError, wait_for
from tests.pods.conftest import forwarded
from tests.status_rules import argo_health
from tests.tensorboard_http import TensorBoard

NAME = "resnet18-profile"


def test_apply_gives_a_profile_and_a_tensorboard(here):
    stock_model_claim(here.cluster, here.name)
    here.kubectl.apply(example_profile())
    status = here.succeeded(NAME)
    phases = [each["phase"] for each in here.history(NAME) if "phase" in each]
    assert [phase for phase, _ in itertools.groupby(phases)] == ["Pending", "Running", "Succeeded"]
    assert argo_health(here.profile(NAME)) == "Healthy"

    benchmark = here.report(status)["benchmark"]
    heading, row = (line.split() for line in here.kubectl("get", "modelprofiles").splitlines())
    shown = dict(zip(heading, row, strict=True))
    assert heading == ["NAME", "PHASE", "REASON", "GPUS", "P50-MS", "THROUGHPUT", "BOTTLENECK", "DURATION", "AGE"]
    assert float(shown["P50-MS"]) == pytest.approx(benchmark["latencyMs"]["p50"], rel=0.001)
    assert float(shown["THROUGHPUT"]) == pytest.approx(benchmark["throughput"], rel=0.001)

    here.condition(NAME, "TensorBoardReady", "Serving")
    described = here.kubectl("describe", "modelprofile", NAME)
    assert status["instances"][0]["name"] in described and "Completed" in described.partition("\nEvents:")[2]
    with forwarded(here.kubectl, f"{NAME}-tensorboard", 6006) as address:
        board = TensorBoard(address)
        (run,) = board.runs(1)
        assert status["resultsPath"] == f"/data/models/resnet18/log/{run}"
        assert board.operators(run, "rank0")["aten::conv2d"]["calls"] == 5 * 20

    (pod,) = here.list("pods", "--selector=app.kubernetes.io/component=tensorboard")
    inside = ("exec", pod["metadata"]["name"], "--", "python3", "-c")
    with pytest.raises(KubectlError, match="Connection refused"):
        here.kubectl(*inside, f"import socket; socket.create_connection(('{pod['status']['podIP']}', 6006))")
    probe = "import os; print(os.path.exists('/var/run/secrets'), os.access('/data/models/resnet18/log', os.W_OK))"
    assert here.kubectl(*inside, probe).split() == ["False", "False"]

    here.kubectl("delete", "modelprofile", NAME)
    wait_for(lambda: not here.names("jobs,pods,deployments,services"), "the children to go")
    assert (here.results(status) / "report.html").exists()


def test_a_rerun_and_a_later_profile_of_the_name_add_to_the_same_claim(here):
    here.run("llama-3.1", suspend=True)
    here.kubectl.apply(
        claim("llama-3.1-results")
        | {"metadata": {"name": "llama-3.1-results", "labels": {"app.kubernetes.io/managed-by": "modelprofile"}}}
    )
    folder = here.claim_folder("llama-3.1-results")
    folder.chmod(0o755)  # As a new cloud disk is: only root may write.
    here.edit("llama-3.1", suspend=False)
    first = here.succeeded("llama-3.1")

    here.kubectl("delete", "jobs", "--all", "--cascade=foreground")
    here.edit("llama-3.1", timeoutSeconds=99, tensorboard={"enabled": True, "expose": "NodePort"})
    here.condition("llama-3.1", "TensorBoardReady", "Serving")
    assert here.wait("llama-3.1")["summary"] == first["summary"] and here.names("jobs") == []
    node = here.kubectl.get("node", "node")["status"]["addresses"][0]["address"]
    TensorBoard(f"{node}:{here.list('services')[0]['spec']['ports'][0]['nodePort']}").runs(1)

    here.edit("llama-3.1", runId="2")
    here.condition("llama-3.1", "TensorBoardReady", "ClaimInUse")
    second = here.succeeded("llama-3.1")
    here.kubectl("delete", "modelprofile", "llama-3.1")
    here.run("llama-3.1")
    runs = {here.results(status) for status in (first, second, here.succeeded("llama-3.1"))}
    assert len(runs) == 3 and runs == set(folder.iterdir())


def test_the_workload_gets_what_it_was_given_and_no_more(here):
    here.kubectl.apply(claim("data"))
    here.kubectl("create", "secret", "generic", "token", "--from-literal=TOKEN=s3cret")
    text = "$(HOME) $$ `id`; \"'"
    pod = {"envFrom": [{"secretRef": {"name": "token"}}], "env": [{"name": "A", "value": "b"}], "runAsUser": 4321}
    pod["resources"] = {"limits": {"cpu": 1}}
    data = {"claimName": "data", "mountPath": "/data"}
    here.run("p", "reporting_surroundings", {"text": text}, [data], output={"path": "/data/$(HOME) é"}, pod=pod)
    status = here.succeeded("p")
    log = (here.results(status) / "workload.log").read_text()
    seen = json.loads(log.partition("surroundings:")[2].splitlines()[0])
    assert (seen["kwargs"], seen["env"]["TOKEN"], seen["env"]["A"]) == ({"text": text}, "s3cret", "b")
    assert (seen["user"], seen["threads"], seen["token"], seen["dataWritable"]) == (4321, 1, False, False)
    assert seen["shmBytes"] > 64 << 20 and seen["env"]["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert here.claim_folder("data").stat().st_gid == 0, "the user's claim keeps its ownership"
    assert "surroundings" in here.kubectl("logs", f"job/{status['jobName']}")


def test_a_link_in_scratch_does_not_lead_publish_to_its_own_files(here):
    here.run("p", "planting_a_link", {"target": "/proc/self/environ"})
    assert not (here.results(here.succeeded("p")) / "workload.log").exists()
