"""Two pods that train together over gloo, and images that are not ours."""

import json

import yaml

from hack.cluster import images
from hack.cluster.kubectl import wait_for
from tests.commands import ROOT, factory, finding_ids
from tests.tensorboard_http import STOCK, serving

ONE_THREAD = {"env": [{"name": "OMP_NUM_THREADS", "value": "1"}]}


def apply_example(here, name, **changes):
    here.kubectl("create", "configmap", "training-code", f"--from-file={ROOT}/examples/scripts/train.py")
    spec = yaml.safe_load((ROOT / "examples" / "cluster" / f"{name}.yaml").read_text())["spec"]
    here.apply("p", **spec | {"gpus": 0, "pod": ONE_THREAD} | changes)


def training(**kwargs):
    return factory("with_a_slow_rank", folder="/code", **kwargs) | {"mode": "Training"}


def test_an_image_with_only_python_and_torch(here):
    image = "localhost/only-torch:dev"
    images.build("torch", image)
    images.load(image, here.cluster.state)
    apply_example(here, "own-image", image=image, benchmark={"requests": 45})
    assert "LoaderRestart" in finding_ids(here.report(here.succeeded("p")))


def test_all_ranks_make_one_report_and_one_tensorboard_run(here):
    here.kubectl("create", "quota", "q", "--hard=pods=1")
    wait_for(lambda: here.kubectl.get("quota", "q")["status"].get("used"), "the quota")
    here.run("p", model=training(rank=1), nodes=2, pod=ONE_THREAD)
    here.explains("p", "Pending", "PodRejected", "exceeded quota")
    wait_for(lambda: list(here.claim_folder("p-results").glob(".part-*")), "the first pod to wait for the second")
    here.kubectl("delete", "quota", "q")
    status = here.succeeded("p")
    report, folder = here.report(status), here.results(status)
    assert len(status["instances"]) == 2 and [worker["rank"] for worker in report["workers"]] == [0, 1]
    assert {each["id"]: each["ranks"] for each in report["findings"][:2]} == {"Straggler": [1], "HostBound": [1]}
    assert list(folder.parent.iterdir()) == [folder] and (folder / "node1-workload.log").exists()
    with serving(STOCK, folder.parent) as board:
        (run,) = board.runs(1)
        assert "Distributed" in board.profiler("views", run=run)
        steps, parts = board.mean_step(run, "rank0")
        ours = report["workers"][0]["breakdown"]
        assert abs(parts["Communication"] - (ours["communicationUs"] + ours["overlapUs"]) / steps) <= 1


def test_one_rank_failing_ends_all(here):
    here.run("p", model=training(rank=1, failing=True), nodes=2, pod=ONE_THREAD)
    here.explains("p", "Failed", "WorkloadFailed", "On the node node", "On rank 1", "this rank is broken")
    wait_for(lambda: not here.holding_pods(), "both pods to end")


def test_an_evicted_rank_restarts_all(here):
    apply_example(here, "two-nodes")
    first = here.wait("p", phase="Running")
    pod = first["instances"][1]["name"]
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    here.kubectl("create", f"--raw=/api/v1/namespaces/{here.name}/pods/{pod}/eviction", "--filename=-", stdin=eviction)
    status = here.succeeded("p")
    assert status["run"]["number"] == 2 and len(here.report(status)["workers"]) == 2
    assert not {each["name"] for each in first["instances"]} & set(here.names("pods"))


def test_a_cpu_limit_that_holds_the_model_back_is_found(here):
    for name, cpus in (("held", 0.4), ("free", 4)):
        here.run(name, "spinning", benchmark={"durationSeconds": 1.5}, pod={"resources": {"limits": {"cpu": cpus}}})
    held, free = (finding_ids(here.report(here.succeeded(name))) for name in ("held", "free"))
    # On a small node the two runs do take cores from each other.
    assert held == ["CpuThrottled"] and free in ([], ["CpuStarved"])


def test_stacks_are_sampled_in_a_restricted_pod_under_any_user(here):
    script = {"command": ["python3", "/code/faults.py", "checkpoints"]}
    here.run("p", script=script, benchmark={"durationSeconds": 3}, pod=ONE_THREAD | {"runAsUser": 4321})
    status = here.succeeded("p")
    assert status["summary"]["bottleneck"] == "PeriodicStall" and "in save_checkpoint" in status["message"]


def test_a_hang_across_nodes_frees_both_and_work_on_one_is_none(here):
    for name in ("skipped_collective", "long_pauses"):
        script = {"command": ["python3", "/code/faults.py", name], "hangSeconds": 2}
        here.run(name.replace("_", "-"), script=script, nodes=2, pod=ONE_THREAD)
        status = here.finished(name.replace("_", "-"))
        wait_for(lambda: not here.holding_pods(), "both pods to end")
        if name == "skipped_collective":
            assert status["reason"] == "Hung" and "rank 0 is in all_reduce" in status["message"], status["message"]
            assert "rank 1 is in backward" in status["message"]
        else:
            assert status["phase"] == "Succeeded", status["message"]
