"""With real pods: what the operator adds to a bare Job, how soon it explains a problem, and the plugin."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

from hack.cluster import images
from hack.cluster.cluster import Cluster
from hack.cluster.demo import example_profile, stock_model_claim
from hack.cluster.profile_watch import ProfileWatch
from hack.tools import ROOT
from modelprofile.api.run import Request
from modelprofile.api.spec import Spec
from modelprofile.storage import Location
from profiler_runner.prepare import prepare
from tests.namespace import Namespace
from tests.pods.conftest import PodNamespace
from tests.runner.test_retention import store_run

from .processes import MODELPROFILE, seconds_of, seconds_to
from .results import show

_ROUNDS = 7
# A fixed number of calls, so that both do the same work.
_BENCHMARK = {"requests": 100}


def _bare_job(here: Namespace, claim: Path, name: str) -> float:
    """One container that runs the recorder, prepared beforehand, and analyses nothing."""
    model = {"path": str(claim / "models/resnet18/resnet18.pt"), "inputs": [{"shape": [1, 3, 224, 224]}]}
    spec, scratch = Spec.model_validate({"model": model, "gpus": 0, "benchmark": _BENCHMARK}), claim / name
    prepare(Request.for_spec(spec, profile=name, run=name, scratch=scratch, output=str(scratch)))
    (scratch / "plan.json").write_text((scratch / "plan.json").read_text().replace(str(claim), "/data"))
    container = {
        "name": "profile",
        "image": images.RUNNER,
        "command": ["python3", f"/data/{name}/program"],
        "env": [{"name": "USER", "value": "bench"}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    shutil.chown(scratch, 1000)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "model-pvc"}}]
    template = {"spec": {"restartPolicy": "Never", "containers": [container], "volumes": volumes}}

    def run() -> None:
        here.kubectl.apply(
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}}
        )
        here.kubectl("wait", "--for=condition=Complete", f"job/{name}", "--timeout=120s")

    return seconds_to(run)


def _profile(here: Namespace, name: str, reason: str, **changes: Any) -> float:
    def run() -> None:
        here.apply(name, **example_profile()["spec"] | {"tensorboard": {}, "benchmark": _BENCHMARK} | changes)
        here.wait(name, reason=reason)
        here.event(name, reason) if reason != "Completed" else None

    return seconds_to(run)


def _model_seconds(here: Namespace, job: str) -> float:
    """Warming up takes until the timings are steady, which varies by more than all that the operator adds."""
    lines = here.kubectl("logs", f"job/{job}", "--container=profile", "--timestamps").splitlines()
    began, ended = (
        datetime.fromisoformat(line.split()[0]) for line in lines if re.search("warming up|; tracing", line)
    )
    return (ended - began).total_seconds()


def _stored_runs(here: Namespace, claim: Path) -> None:
    for count in (30, 300):
        with tempfile.TemporaryDirectory() as folder:
            for day in range(count):
                store_run(Location(claim / f"runs-{count}"), Path(folder), day, namespace=here.name)
        for path in (claim / f"runs-{count}", *(claim / f"runs-{count}").rglob("*")):
            shutil.chown(path, 1000)
        for command in ("runs p", "prune p --earlier --keep-last=1"):
            took = seconds_to(here.plugin, *command.split(), f"--from=model-pvc:/runs-{count}")
            show(f"kubectl modelprofile {command}, with {count} runs", took, "s")


def _measure(cluster: Cluster) -> None:
    here = Namespace(cluster.kubectl, watch := ProfileWatch(cluster.kubectl))
    here.kubectl("label", "namespace", here.name, "pod-security.kubernetes.io/enforce-")
    stock_model_claim(cluster, here.name)
    claim, turns = cluster.folder_of(here.name, "model-pvc"), []
    for number in range(_ROUNDS):
        bare = _bare_job(here, claim, f"bare-{number}") - _model_seconds(here, f"bare-{number}")
        ours = _profile(here, f"ours-{number}", "Completed")
        turns.append((bare, ours - _model_seconds(here, here.profile(f"ours-{number}")["status"]["jobName"])))
        time.sleep(3)
    bare, ours = map(median, zip(*turns, strict=True))
    show(
        f"Beside the model's calls, ours ({ours:.1f} s) takes more than a bare Job ({bare:.1f} s)",
        ours - bare,
        "s",
        at_most=2,
    )

    long = _profile(here, "long", "Completed", profiler={"active": 50})
    show(
        "The same, with ten times the traced steps",
        long - _model_seconds(here, here.profile("long")["status"]["jobName"]),
        "s",
    )

    # From the apply, which comes before the cluster knows, so these are upper bounds.
    problems = {
        "Unschedulable": {"gpus": 64},
        "ImagePullFailed": {"image": "localhost/absent:1"},
        "VolumeUnavailable": {"volumes": [{"claimName": "absent", "mountPath": "/data"}]},
        "ModelNotFound": {"model": {"configFile": "/data/absent.json"}},
        "InvalidSpec": {"pod": {"runAsUser": 0}},
    }
    for reason, changes in problems.items():
        show(
            f"Apply to {reason} in status and an Event",
            _profile(here, reason.lower(), reason, **changes),
            "s",
            at_most=5,
        )
    here.kubectl("create", "quota", "q", "--hard=requests.nvidia.com/gpu=0")
    time.sleep(1)
    show("Apply to PodRejected in status and an Event", _profile(here, "quota", "PodRejected", gpus=1), "s", at_most=5)

    os.environ.update(here.plugin_environment())
    for command in (
        "list",
        "get ours-0",
        "logs ours-0",
        "top",
        "report ours-0",
        "report long",
        "compare ours-0 ours-1",
        "submit --from job/bare-0 --dry-run",
        "patch job/bare-0",
    ):
        show(f"kubectl modelprofile {command}", seconds_of(MODELPROFILE, "-n", here.name, *command.split()), "s")
    for name in ("ours-0", "long"):
        with tempfile.TemporaryDirectory() as folder:
            show(f"kubectl modelprofile pull {name}", seconds_to(here.plugin, "pull", name, cwd=folder), "s")
    _stored_runs(here, claim)
    here.clear()
    watch.stop()


def on_cluster(measure: Callable[[Cluster], None]) -> None:
    if (running := ROOT / ".cluster" / "state").exists():
        measure(Cluster(running.readlink()))
    elif os.geteuid():
        print("Real pods need root, so this is not measured.")
    else:
        cluster = Cluster.start()
        try:
            cluster.install()
            measure(cluster)
        finally:
            cluster.stop()


def in_pod_namespace(measure: Callable[[PodNamespace], None]) -> None:
    def measure_on(cluster: Cluster) -> None:
        watch = ProfileWatch(cluster.kubectl)
        here = PodNamespace(cluster, watch)
        try:
            measure(here)
        finally:
            watch.stop()
            cluster.kubectl("delete", "namespace", here.name, "--wait=false")

    on_cluster(measure_on)


def main() -> None:
    on_cluster(_measure)
