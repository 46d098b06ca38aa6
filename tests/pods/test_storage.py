"""Object storage from pods. The server listens on this machine's end of the cluster's link."""

import json
import socket
import threading

import pytest
import torch
import yaml

from modelprofile.storage import Location
from tests import storage_servers
from tests.commands import QUICK, ROOT
from tests.pods.conftest import forwarded
from tests.tensorboard_http import TensorBoard


@pytest.fixture
def server(here, tmp_path, monkeypatch):
    with storage_servers.s3(tmp_path, here.cluster.host_address) as server:
        server.set_environment(monkeypatch)
        yield server


def give_secret(here, variables):
    here.kubectl.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bucket"}, "stringData": variables})
    return {"storage": {"secretName": "bucket"}, "output": {"path": "s3://models/profiles"}}


def test_a_profile_on_two_nodes_needs_no_claim(here, server, tmp_path):
    torch.export.save(torch.export.export(torch.nn.Linear(16, 4), (torch.randn(4, 16),)), tmp_path / "tagger.pt2")
    Location("s3://models/tagger.pt2").upload(tmp_path / "tagger.pt2")
    give_secret(here, server.environment)
    spec = yaml.safe_load((ROOT / "examples/cluster/object-storage.yaml").read_text())["spec"]
    here.apply("p", **spec, **QUICK, gpus=0, nodes=2)
    status = here.succeeded("p")
    (run,) = Location("s3://models/profiles").children()
    assert status["resultsPath"] == f"s3://models/profiles/{run}" and here.names("pvc") == []
    assert len(json.loads(here.plugin("report", "p", "--json", env=server.environment).stdout)["workers"]) == 2
    here.condition("p", "TensorBoardReady", "Serving")
    with forwarded(here.kubectl, "p-tensorboard", 6006) as address:
        assert TensorBoard(address).runs(1) == [run]


def test_the_secret_reaches_neither_the_workload_nor_anything_that_is_kept(here, server, tmp_path):
    here.run("p", "reporting_surroundings", **give_secret(here, server.environment))
    here.run("lost", storage={"secretName": "bucket"}, output={"path": "s3://absent/profiles"})
    here.explains("lost", "Failed", "OutputNotWritable", "s3://absent/profiles")
    job = here.succeeded("p")["jobName"]
    pulled = tmp_path / here.plugin("pull", "p", cwd=tmp_path, env=server.environment).stdout.strip()
    kept = [
        here.kubectl("logs", f"job/{job}", "--all-containers"),
        here.kubectl("get", "mprof,events,pods", "--output=json"),
    ]
    kept += [(pulled / name).read_text() for name in ("workload.log", "report.json")]
    assert "surroundings" in kept[2] and not any(
        storage_servers.AWS_SECRET in text or "dummy-key-id" in text for text in kept
    )


def relay(source, target, budget, on_spent):
    with source, target:
        try:
            while data := source.recv(1 << 16):
                budget[0] -= len(data)
                if budget[0] < 0:
                    return on_spent()
                target.sendall(data)
        except OSError:
            return None
    return None


def test_a_server_that_stops_in_mid_upload_is_never_a_success(here, server):
    """A relay counts what is sent, and kills the server in the middle of report.html."""
    host, budget = here.cluster.host_address, [64 << 10]
    port = int(server.environment["AWS_ENDPOINT_URL"].rpartition(":")[2])
    with socket.create_server((host, 0)) as listener:

        def accept():
            while budget[0] >= 0:
                client = listener.accept()[0]
                if budget[0] >= 0:
                    upstream = socket.create_connection((host, port))
                    for pair in ((client.dup(), upstream.dup()), (upstream, client)):
                        threading.Thread(target=relay, args=(*pair, budget, server.process.kill), daemon=True).start()
            client.close()
            listener.close()

        threading.Thread(target=accept, daemon=True).start()
        endpoint = f"http://{host}:{listener.getsockname()[1]}"
        here.run("p", **give_secret(here, server.environment | {"AWS_ENDPOINT_URL": endpoint, "AWS_MAX_ATTEMPTS": "1"}))
        status = here.explains("p", "Failed", "PublishFailed", "s3://models/profiles")
    assert server.process.poll() is not None and "resultsPath" not in status and endpoint not in status["message"]
