"""The other things that a user waits for, on a usual trace and on one ten times its size."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import torch
from playwright.sync_api import sync_playwright

import modelprofile
from hack.cluster.kubectl import wait_for
from hack.tools import ROOT
from tests.tensorboard_http import OURS, serving

from .processes import MODELPROFILE, model_of, plain_p50_ms, profile, seconds_of, seconds_to
from .results import show
from .traces import trace_of
from .workloads import perceptron

_SCRIPT = ROOT / "examples" / "tutorial" / "train.py"


def _without_yaml() -> None:
    show("run --dry-run", seconds_of(MODELPROFILE, "run", _SCRIPT, "--dry-run"), "s")
    for seconds in (3, 30):
        with tempfile.TemporaryDirectory() as output:
            flags = f"--set=benchmark.durationSeconds={seconds}", f"--output={output}"
            took = seconds_of(MODELPROFILE, "run", _SCRIPT, *flags, repeats=1)
        show(f"run train.py, beyond the {seconds} s that it watches", took - seconds, "s")
    for layers in (10, 100):
        took = seconds_to(modelprofile.profile, perceptron(layers), torch.ones(64, 256))
        show(f"modelprofile.profile of {layers} layers, beyond its 3 s", took - 3, "s")


def _trends(run: Path) -> None:
    for count in (10, 100):
        with tempfile.TemporaryDirectory() as folder:
            for number in range(count):
                shutil.copytree(run, Path(folder, str(number)), copy_function=os.link)
            page = Path(folder, "trend.html")
            show(f"compare --html of {count} runs", seconds_of(MODELPROFILE, "compare", folder, "--html", page), "s")


def main() -> None:
    _without_yaml()
    show("--help", seconds_of(MODELPROFILE, "--help", repeats=9), "s", at_most=0.2)
    show("(an empty Python program)", seconds_of(sys.executable, "-c", "pass", repeats=9), "s")
    model = model_of("scripted_resnet18", {"shape": [1, 3, 224, 224]})
    show("A plain loop that times ResNet-18 for 3 s", median(seconds_to(plain_p50_ms, model) for _ in range(3)), "s")
    for steps in (5, 50):
        seconds = median(seconds_to(profile, model=model, profiler={"active": steps}) for _ in range(3))
        show(f"run, which also traces {steps} steps and writes the results", seconds, "s")
    for megabytes in (10, 100):
        with tempfile.TemporaryDirectory() as output:
            trace = trace_of(megabytes)
            subprocess.run([MODELPROFILE, "analyze", trace, "--output", output], check=True, capture_output=True)
            (run,) = Path(output).iterdir()
            show(f"{megabytes} MB: compare two traces", seconds_of(MODELPROFILE, "compare", trace, trace), "s")
            show(f"{megabytes} MB: compare two runs", seconds_of(MODELPROFILE, "compare", run, run), "s")
            show(f"{megabytes} MB: modelprofile.analyze", seconds_to(modelprofile.analyze, trace), "s")
            if megabytes == 10:
                _trends(run)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                began = time.perf_counter()
                page.goto((run / "report.html").as_uri())
                page.get_by_role("img", name="Timeline").wait_for()
                show(f"{megabytes} MB: report.html drawn", time.perf_counter() - began, "s")
            show(f"{megabytes} MB: report.html", (run / "report.html").stat().st_size / 1e6, "MB", at_most=1.5)
            began = time.perf_counter()
            with serving(OURS, output) as board:
                wait_for(lambda board=board: board.get("plugin/modelprofile/runs"), "our tab")
                show(f"{megabytes} MB: TensorBoard started, with the run in our tab", time.perf_counter() - began, "s")
                board.runs(1)
                show(f"{megabytes} MB: and in the profiler tab", time.perf_counter() - began, "s")
