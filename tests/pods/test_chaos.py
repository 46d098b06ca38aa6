"""Seeded faults against two operators at once. `--faults=200` is the long form."""

import contextlib
import json
import random
import re
import time
from collections import Counter

import psutil
import pytest

from hack.cluster.demo import claim
from hack.cluster.kubectl import KubectlError, wait_for
from hack.cluster.local_operator import LocalOperator

NAMES = ("a", "b", "c")


class Chaos:
    def __init__(self, here, operators):
        self.here, self.operators, self.random, self.edits = here, operators, random.Random(2027), 0

    def create(self, name):
        def from_label(variable, label):
            return {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}

        pod = {"env": [from_label("PROFILE_UID", "modelprofile.dev/profile-uid"), from_label("RUN_ID", "run")]}
        volumes = [{"claimName": "shared", "mountPath": "/data", "readOnly": False}]
        spec = {"output": {"path": "/data/runs"}, "tensorboard": {"enabled": True, "stopAfterSeconds": 1}}
        self.here.run(name, "alone", {"marks": "/data"}, volumes, pod=pod | {"labels": {"run": "0"}}, **spec)

    def kill_an_operator(self, _):
        operator = self.random.choice(self.operators)
        operator.kill()
        operator.start(wait=False)

    def kill_both_in_mid_edit(self, name):
        self.edit(name)
        time.sleep(self.random.uniform(0, 0.03))
        for operator in self.operators:
            operator.kill()
            operator.start(wait=False)

    def edit(self, name):
        self.edits += 1
        self.here.edit(name, pod={"labels": {"run": str(self.edits)}})

    def edit_in_a_burst(self, name):
        for _ in range(5):
            self.edit(name)

    def suspend_and_resume(self, name):
        self.here.edit(name, suspend=True)
        self.here.edit(name, suspend=False)

    def delete_a_child(self, name):
        kind = self.random.choice(["jobs", "jobs", "pods", "deployments", "services"])
        cascade = self.random.choice(["background", "foreground", "orphan"] if kind == "jobs" else ["background"])
        own = f"--selector=modelprofile.dev/profile-uid={self.here.profile(name)['metadata']['uid']}"
        self.here.kubectl("delete", kind, own, "--wait=false", f"--cascade={cascade}")

    def delete_and_recreate(self, name):
        self.here.kubectl("delete", "modelprofile", name)
        self.create(name)

    def restart_the_api_server(self, _):
        inside = {each.pid for each in self.here.cluster.process().children(recursive=True)}
        # process_iter passes over processes that end meanwhile.
        (server,) = (
            each
            for each in psutil.process_iter(["name"])
            if each.pid in inside and each.info["name"] == "kube-apiserver"
        )
        server.kill()
        server.wait()
        wait_for(lambda: self.here.kubectl("get", "--raw=/readyz"), "the API server")

    def inject(self, faults):
        usual = [self.kill_an_operator, self.kill_both_in_mid_edit, self.edit_in_a_burst, self.suspend_and_resume]
        usual += [self.delete_a_child, self.delete_a_child, self.delete_and_recreate]
        for number in range(faults):
            fault = self.restart_the_api_server if number % 25 == 12 else self.random.choice(usual)
            with contextlib.suppress(KubectlError):
                fault(self.random.choice(NAMES))
            time.sleep(self.random.choice([0, 0.05, 0.3, 1, 4]))
            self.restart_dead_operators()

    def restart_dead_operators(self):
        """As the kubelet would."""
        for operator in self.operators:
            if operator.process.poll() is not None:
                operator.start(wait=False)


@pytest.fixture
def operators(cluster, no_operator, tmp_path):
    operators = [LocalOperator(cluster.kubectl, tmp_path / name) for name in ("first", "second")]
    try:
        for operator in operators:
            operator.start()
        yield operators
    finally:
        for operator in operators:
            operator.kill()


def test_no_run_is_doubled_no_result_lost_and_nothing_left_or_adopted(here, operators, request):
    here.kubectl.apply(claim("shared"))
    here.kubectl("create", "service", "clusterip", "c-tensorboard", "--tcp=80")
    stranger, chaos = here.kubectl.get("service", "c-tensorboard"), Chaos(here, operators)
    for name in NAMES:
        chaos.create(name)
        here.wait(name)
    chaos.inject(request.config.getoption("--faults"))
    for name in NAMES:
        assert here.finished(name)["reason"] in ("Completed", "JobDeleted")
        chaos.edit(name)
        here.succeeded(name)
    wait_for(lambda: not here.holding_pods(), lambda: f"all pods to end:\n{here.kubectl('get', 'all,mprof')}")

    shared = here.claim_folder("shared")
    assert list(shared.glob("doubled-*")) == []
    folders = [folder for folder in (shared / "runs").iterdir() if not folder.name.startswith(".")]
    assert all("failure" not in json.loads((folder / "report.json").read_text()) for folder in folders)
    asked = {folder.name: re.search(r"run of (.*)", (folder / "workload.log").read_text())[1] for folder in folders}
    announced = {
        status["resultsPath"].rpartition("/")[2]
        for name in NAMES
        for status in here.history(name)
        if "resultsPath" in status
    }
    assert len(announced) >= len(NAMES) and announced <= asked.keys()
    assert max(Counter(asked[name] for name in announced).values()) == 1, "a finished run was repeated"
    assert here.kubectl.get("service", "c-tensorboard") == stranger
    wait_for(lambda: len(here.names("jobs")) == len(NAMES), "the Jobs of deleted profiles to go")
    assert not any(
        "Traceback" in line and "reconcile.py" in line
        for each in operators
        for line in each.log.read_text().splitlines()
    )
