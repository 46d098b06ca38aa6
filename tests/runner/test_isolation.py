import os
import signal
import time

import pytest

from profiler_runner.isolation import OutOfMemory, OutOfTime, run_apart


def test_results_and_errors_come_back():
    assert run_apart(os.getpid, 60) != os.getpid()
    with pytest.raises(ZeroDivisionError):
        run_apart(lambda: 1 / 0, 60)


def test_work_that_is_killed_or_too_slow_leaves_the_caller_alive():
    with pytest.raises(OutOfMemory):
        run_apart(lambda: os.kill(os.getpid(), signal.SIGKILL), 60)
    with pytest.raises(OutOfTime):
        run_apart(lambda: time.sleep(60), 0.05)


def test_work_is_stopped_before_cgroup_v2_would_kill_the_whole_container(tmp_path):
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "memory.stat").write_text("anon 500\nfile 500\n")
    assert run_apart(lambda: time.sleep(0.05) or "done", 60, tmp_path) == "done"
    (tmp_path / "memory.stat").write_text("anon 950\nfile 50\n")
    with pytest.raises(OutOfMemory):
        run_apart(lambda: time.sleep(60), 60, tmp_path)
