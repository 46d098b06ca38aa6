"""The whole product on a real node, from images built with the Dockerfile."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from hack.cluster.cluster import SYSTEM_NAMESPACE, Cluster
from hack.cluster.control_plane import free_port
from hack.cluster.local_operator import LocalOperator
from tests.commands import QUICK, ROOT, WORKLOADS, factory
from tests.namespace import Namespace, checked_watch


@pytest.fixture(scope="package")
def cluster(request):
    if sys.platform != "linux" or os.geteuid():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("real pods need Linux and root")
    if request.config.getoption("--cluster"):
        yield Cluster((ROOT / ".cluster" / "state").readlink())
        return
    cluster = Cluster.start()
    try:
        cluster.install()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="package")
def watch(cluster):
    with checked_watch(cluster.kubectl) as watch:
        yield watch


class PodNamespace(Namespace):
    def __init__(self, cluster, watch):
        super().__init__(cluster.kubectl, watch)
        self.cluster = cluster
        self.kubectl("create", "configmap", "code", *(f"--from-file={path}" for path in WORKLOADS.glob("*.py")))

    def run(self, name, workload="linear", kwargs=None, volumes=(), **spec):
        """Apply a quick CPU profile of one of the test models."""
        model = {} if "script" in spec else {"model": factory(workload, folder="/code", **(kwargs or {}))}
        code = {"configMapName": "code", "mountPath": "/code"}
        self.apply(name, **{**model, "gpus": 0, "volumes": [code, *volumes], **QUICK, **spec})

    def succeeded(self, name):
        status = self.finished(name)
        assert status["phase"] == "Succeeded", status["message"]
        return status

    def claim_folder(self, claim):
        return self.cluster.folder_of(self.name, claim)

    def results(self, status):
        return self.claim_folder(status["resultsClaim"]) / status["resultsSubPath"]

    def report(self, status):
        return json.loads((self.results(status) / "report.json").read_text())

    def holding_pods(self):
        return self.list("pods", "--field-selector=status.phase!=Succeeded,status.phase!=Failed")


@contextmanager
def forwarded(kubectl, service, port):
    local = free_port()
    command = kubectl.command("port-forward", f"svc/{service}", f"{local}:{port}")
    with subprocess.Popen(command, env=kubectl.environment, stdout=subprocess.PIPE) as forward:
        try:
            assert forward.stdout.readline().startswith(b"Forwarding")
            yield f"127.0.0.1:{local}"
        finally:
            forward.terminate()


@pytest.fixture
def here(cluster, watch):
    namespace = PodNamespace(cluster, watch)
    yield namespace
    namespace.clear()


@pytest.fixture
def no_operator(cluster):
    system = cluster.kubectl.within(SYSTEM_NAMESPACE)
    system("scale", "deployment", "modelprofile", "--replicas=0")
    system("wait", "--for=delete", "pods", "--all")
    yield
    system("scale", "deployment", "modelprofile", "--replicas=1")
    system("rollout", "status", "deployment/modelprofile")


@pytest.fixture
def local_operator(cluster, no_operator, tmp_path):
    """One that a test can kill, and that has little patience with stuck pods."""
    operator = LocalOperator(cluster.kubectl, tmp_path)
    operator.configure(stuckPodSeconds=4)
    try:
        operator.start()
        yield operator
    finally:
        operator.kill()
