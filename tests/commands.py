"""Runs the installed command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "tests" / "workloads"
QUICK = {"benchmark": {"requests": 10}, "profiler": {"active": 3}}


def modelprofile(*arguments, expect=0, cwd=None, env=None):
    command = [sys.executable, "-m", "kubectl_modelprofile", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}), timeout=600)
    assert done.returncode == expect, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def analyze(*paths):
    return json.loads(modelprofile("analyze", *paths, "--json").stdout)


def manifest(name="test", **spec):
    return {"apiVersion": "modelprofile.dev/v1alpha1", "kind": "ModelProfile", "metadata": {"name": name}, "spec": spec}


def factory(name, inputs=({"shape": [4, 16]},), folder=WORKLOADS, **kwargs):
    return {"factory": f"{folder}/models.py:{name}", "inputs": list(inputs), **({"kwargs": kwargs} if kwargs else {})}


def run(folder, *flags, expect=0, env=None, **spec):
    """Profile `spec` locally; return its report."""
    file = folder / "profile.yaml"
    file.write_text(yaml.safe_dump(manifest(**{"gpus": 0, "timeoutSeconds": 400, **QUICK, **spec})))
    done = modelprofile("run", file, "--json", "--output", folder / "results", *flags, expect=expect, env=env)
    return json.loads(done.stdout)


def only_run(output):
    (folder,) = Path(output).iterdir()
    return folder


def finding_ids(report):
    return [finding["id"] for finding in report["findings"]]
