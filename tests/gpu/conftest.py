"""Every run and recording here is a process of its own: with some CUPTI releases, a second trace loses kernels."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from tests.commands import only_run, run

STAND_IN = Path(__file__).with_name("stand_in")


@pytest.fixture
def real_gpu():
    if not torch.cuda.is_available():
        pytest.skip("torch sees no GPU")


@pytest.fixture(scope="session")
def gpu_environment(tmp_path_factory):
    """Variables that give a run a GPU: none where there is a real one."""
    if torch.cuda.is_available():
        return {}
    driver = tmp_path_factory.mktemp("driver")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", driver / "libnvidia-ml.so.1", STAND_IN / "nvml.c"], check=True)
    return {
        "PYTHONPATH": os.pathsep.join((str(STAND_IN), os.environ.get("PYTHONPATH", ""))),
        "LD_LIBRARY_PATH": str(driver),
    }


@pytest.fixture
def traces(tmp_path):
    """A folder for traces that are worth keeping; `make test-gpu` packs it."""
    return Path(os.environ.get("GPU_TRACES", tmp_path))


@pytest.fixture
def run_on_gpu(tmp_path, gpu_environment, traces, request):
    def run_on_gpu(env=None, **spec):
        report = run(tmp_path, env=gpu_environment | (env or {}), **{"gpus": 1, **spec})
        for trace in (only_run(tmp_path / "results") / "traces").iterdir():
            shutil.copy(trace, traces / f"{request.node.name.removeprefix('test_')[:40]}.{trace.name}")
        return report

    return run_on_gpu
