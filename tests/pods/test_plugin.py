import json
import os
import subprocess
import sys

from hack.cluster.cluster import GPUS
from hack.cluster.demo import claim
from hack.cluster.kubectl import wait_for
from tests.commands import analyze
from tests.tensorboard_http import TensorBoard


def test_from_submit_to_results_on_the_laptop(here, tmp_path):
    here.kubectl.apply(claim("data"))
    folder = here.claim_folder("data")
    save = "import sys, torch; torch.jit._script.script(torch.nn.Linear(16, 4)).save(sys.argv[1])"
    subprocess.run([sys.executable, "-c", save, folder / "net.pt"], check=True)
    config = {
        "model_platform": "torchscript",
        "model_path": "/data/net.pt",
        "inputs": [{"data_type": "FP32", "shape": [2, 16]}],
    }
    (folder / "config.json").write_text(json.dumps(config))
    flags = """--name=p --data=data:/data --model-config-file=/data/config.json --report-path=/data/log
        --tensorboard --requests=10"""
    done = here.plugin("submit", *flags.split(), "--wait")
    assert "Running" in done.stderr and "Succeeded" in done.stdout
    status = here.succeeded("p")
    assert "p50 is" in here.plugin("logs", "-f", "p").stdout

    command = here.kubectl.command("modelprofile", "tensorboard", "p", "--port=0")
    with subprocess.Popen(
        [command[0], *command[2:], command[1]], env=here.plugin_environment(), stdout=subprocess.PIPE, text=True
    ) as board:
        try:
            assert len(TensorBoard(board.stdout.readline().strip().removeprefix("http://").rstrip("/")).runs(1)) == 1
        finally:
            board.terminate()

    here.kubectl("delete", "jobs", "--all", "--cascade=foreground")
    assert "p50 is" in here.plugin("logs", "p").stdout
    # A connection that loses the end of a download and reports no error.
    cutting = '#!/bin/sh\ncase $2 in exec) exec $REAL "$@" </dev/null | head -c 20480;; *) exec $REAL "$@";; esac'
    (tmp_path / "kubectl").write_text(cutting)
    (tmp_path / "kubectl").chmod(0o755)
    surroundings = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "REAL": command[0]}
    assert "before all files had come" in here.plugin("pull", "p", cwd=tmp_path, env=surroundings, expect=2).stderr
    pulled = tmp_path / here.plugin("pull", "p", cwd=tmp_path).stdout.strip()
    stored = here.results(status)
    assert {path.relative_to(pulled): path.read_bytes() for path in pulled.rglob("*.*")} == {
        path.relative_to(stored): path.read_bytes() for path in stored.rglob("*.*")
    }
    assert json.loads(here.plugin("report", "p", "--json").stdout) == analyze(pulled)
    page = here.plugin("report", "p", "--open", env={"BROWSER": "true"}).stdout.strip()
    assert page.endswith("report.html")


def test_top_counts_allocated_gpus(here):
    here.run("p", gpus=3, image="localhost/absent:1")
    here.wait("p", reason="ImagePullFailed")
    assert json.loads(here.plugin("top", "-o", "json").stdout)["nodes"] == [
        {"node": "node", "resource": "nvidia.com/gpu", "total": GPUS, "allocated": 3}
    ]
    assert f"3 of {GPUS} (75%)" in here.plugin("top").stdout


def test_a_script_on_the_laptop_is_sent_along_and_goes_with_its_profile(here, tmp_path):
    (tmp_path / "net.py").write_text("import torch\nmodel = torch.nn.Linear(16, 2)\n")
    (tmp_path / "infer.py").write_text("import torch, net\nwhile True:\n    net.model(torch.ones(3, 16))\n")
    here.plugin("submit", str(tmp_path / "infer.py"), "--gpus=0", "--set=benchmark.requests=10", "--wait")
    assert here.report(here.succeeded("infer"))["benchmark"]["batchSize"] == 3
    here.plugin("delete", "infer")
    wait_for(lambda: "infer-code" not in here.kubectl("get", "configmaps"), "the code to be deleted")
