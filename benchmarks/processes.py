"""Runs and measures whole processes."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import yaml

from hack.tools import ROOT

CACHE = ROOT / ".bench"
MODELPROFILE = str(Path(sys.executable).with_name("modelprofile"))
WORKLOADS = Path(__file__).with_name("workloads.py")


def seconds_to(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def seconds_of(*command: object, repeats: int = 3) -> float:
    quietly = {"check": True, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return statistics.median(seconds_to(subprocess.run, list(map(str, command)), **quietly) for _ in range(repeats))


def peak_mib_of(*command: object) -> float:
    """Of the process and its children together, in a run of its own since watching costs time."""
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))))
        time.sleep(0.01)
    return peak / 2**20


def manifest(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "modelprofile.dev/v1alpha1", "kind": "ModelProfile", "metadata": {"name": name}, "spec": spec}


def profile(output: str | None = None, /, **spec: Any) -> Any:
    """The report of `modelprofile run`. Its results folder is kept only below `output`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "profile.yaml").write_text(yaml.safe_dump(manifest("bench", spec)))
        command = [
            sys.executable,
            "-m",
            "kubectl_modelprofile",
            "run",
            f"{folder}/profile.yaml",
            "--json",
            f"--output={output or folder}",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    return json.loads(done.stdout)


def plain_p50_ms(model: dict[str, Any]) -> float:
    """From a plain loop in a new process."""
    command = [sys.executable, str(WORKLOADS), json.dumps(model)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def model_of(factory: str, *inputs: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"factory": f"{WORKLOADS}:{factory}", "inputs": list(inputs), **more}
