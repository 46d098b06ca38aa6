"""After our stop none of the script's code runs, nothing of it is left, and the user's files are as they were."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
import yaml

from hack.cluster.kubectl import wait_for
from tests.commands import WORKLOADS, manifest, run

SCRIPT = str(WORKLOADS / "stopping.py")


def marks(folder):
    return sorted(path.name for path in folder.glob("ran-*"))


def survivors(folder):
    found = psutil.process_iter(["cwd", "status"])
    return [each for each in found if each.info["cwd"] == str(folder) and each.info["status"] != "zombie"]


@pytest.mark.parametrize(
    "command",
    [
        ["python", SCRIPT, "driver"],
        ["sh", "-c", f"trap 'touch ran-trap' EXIT TERM HUP; python {SCRIPT} careful; touch ran-next"],
        ["torchrun", "--standalone", "--nproc-per-node=2", SCRIPT, "careful"],
    ],
    ids=["python", "shell", "torchrun"],
)
def test_no_clean_up_parent_or_daemon_runs_after_the_stop(tmp_path, command):
    report = run(tmp_path, script={"command": command})
    assert report["workers"] and (marks(tmp_path), survivors(tmp_path)) == ([], [])


def test_the_same_script_left_to_its_end_does_all_that(tmp_path):
    run(tmp_path, script={"command": ["python", SCRIPT, "driver", "30"], "runToEnd": True})
    assert marks(tmp_path) == ["ran-atexit", "ran-finally", "ran-upload"] and survivors(tmp_path) == []


def test_a_timeout_runs_nothing_either_and_shows_where_the_script_was(tmp_path):
    report = run(tmp_path, script={"command": ["python", SCRIPT, "stuck"]}, timeoutSeconds=2, expect=1)
    assert report["failure"]["reason"] == "TimedOut" and (marks(tmp_path), survivors(tmp_path)) == ([], [])
    assert "in stuck" in next(tmp_path.glob("results/*/workload.log")).read_text()


def test_a_timeout_under_run_to_end_says_that_the_script_was_waited_for(tmp_path):
    report = run(tmp_path, script={"command": ["sleep", "60"], "runToEnd": True}, timeoutSeconds=1, expect=1)
    assert "remove runToEnd" in report["failure"]["message"]


@pytest.fixture
def checkpoints(tmp_path):
    names = ["torch.pt", "model.safetensors", "plain.txt", "replaced.txt", "last.pt", "previous.pt", "old/deep/a.pt"]
    names += ["linked.pt", "moved.pt"]
    (tmp_path / "old/deep").mkdir(parents=True)
    for name in names:
        (tmp_path / name).write_text(f"the real {name}")
    (tmp_path / "twin.pt").hardlink_to(tmp_path / "linked.pt")
    (tmp_path / "best.pt").symlink_to("last.pt")
    (tmp_path / "plain.txt").chmod(0o600)

    def intact():
        return [
            (tmp_path / name).exists() and (tmp_path / name).read_bytes() == f"the real {name}".encode()
            for name in names
        ]

    return intact


def test_files_that_a_stopped_script_replaced_are_put_back_and_no_others(tmp_path, checkpoints):
    bystanders = [tmp_path / "bystander.txt", tmp_path / "another.log"]
    for file in bystanders:
        file.write_text("in use by someone else")
    inodes = [file.stat().st_ino for file in bystanders]
    run(tmp_path, script={"command": ["python", SCRIPT, "saving"]})
    assert [file.stat().st_ino for file in bystanders] == inodes
    assert all(checkpoints()) and (tmp_path / "new.pt").exists() and not list(tmp_path.glob(".*"))
    assert (tmp_path / "twin.pt").read_text() == "the real linked.pt"
    assert (tmp_path / "plain.txt").stat().st_mode & 0o777 == 0o600 and (tmp_path / "best.pt").is_symlink()


@pytest.mark.parametrize("script", [{"runToEnd": True}, {}], ids=["runToEnd", "ends before the stop"])
def test_a_script_that_finishes_keeps_what_it_wrote(tmp_path, checkpoints, script):
    run(tmp_path, script={"command": ["python", SCRIPT, "saving", "8"], **script})
    assert not any(checkpoints())


def test_an_interrupt_puts_them_back_too(tmp_path, checkpoints):
    spec = {"script": {"command": ["python", SCRIPT, "saving"]}, "gpus": 0, "benchmark": {"durationSeconds": 600}}
    (tmp_path / "profile.yaml").write_text(yaml.safe_dump(manifest(**spec)))
    command = [sys.executable, "-m", "kubectl_modelprofile", "run", "profile.yaml"]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        wait_for((tmp_path / "new.pt").exists, "the script to save")
        os.killpg(process.pid, signal.SIGINT)
    assert all(checkpoints()) and survivors(tmp_path) == []


def test_a_file_that_cannot_be_kept_is_not_touched(tmp_path, checkpoints):
    report = run(tmp_path, script={"command": ["python", SCRIPT, "saving_without_room"]})
    assert all(checkpoints()) and "stopped before it replaced" in " ".join(report["notes"])
