import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


# `make test-fast`: all that needs no other program, and one whole run of each kind.
FAST = (
    "tests/analysis/",
    "tests/api/",
    "tests/cli/test_analyze.py",
    "tests/cli/test_run.py::test_the_schedule",
    "tests/cli/test_run.py::test_bad_input",
    "tests/control_plane/test_reconcile.py",
    "tests/control_plane/test_gate.py",
    "tests/control_plane/test_schedule.py",
    "tests/gpu/test_runs.py::test_a_model",
    "tests/report/test_folder.py",
    *(f"tests/runner/test_{name}.py" for name in ("arena", "benchmark", "contract", "failure", "hardware", "inputs")),
    "tests/runner/test_publish.py",
    "tests/runner/test_stalls.py",
    "tests/runner/test_scripts.py::test_steps_are_optimizer_steps",
    "tests/runner/test_stopping.py::test_files_that_a_stopped_script",
    "tests/test_stored_formats.py",
)
# They judge real timings, so `make test` runs nothing beside them.
ALONE = (
    "tests/cli/test_budget.py",
    "tests/cli/test_run.py",
    "tests/gpu/",
    "tests/pods/test_nodes.py::test_a_cpu_limit",
    "tests/pods/test_nodes.py::test_all_ranks",
    "tests/pods/test_targets.py",
    "tests/runner/test_models.py::test_the_slow_rank",
    "tests/runner/test_scripts.py",
    "tests/runner/test_whole_run.py",
    "tests/test_examples.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(FAST):
            item.add_marker("fast")
        if item.nodeid.startswith(ALONE):
            item.add_marker("alone")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=24, help="how many faults the chaos test injects")
    parser.addoption("--cluster", action="store_true", help="run pod tests on the cluster of `make cluster-up`")


@pytest.fixture(scope="session", autouse=True)
def no_real_cluster():
    """Whatever forgets to name its cluster finds none, instead of the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", os.devnull)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_telemetry():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_reaches_children():
    """A shell starts background jobs with SIGINT ignored, which every command under test would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
