"""Findings about a script's whole run, each on a planted fault and its cured twin."""

import json
import os
import signal
import subprocess
import sys

import pytest

from hack.cluster.kubectl import wait_for
from tests.commands import WORKLOADS, modelprofile, only_run, run

SCRIPT = WORKLOADS / "faults.py"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def line_of(text):
    return next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1) if text in line)


def profile(folder, *arguments, seconds=2.5, ranks=1, script=None, **more):
    launcher = ["torchrun", "--standalone", f"--nproc-per-node={ranks}"] if ranks > 1 else ["python"]
    script = {"command": [*launcher, str(SCRIPT), *arguments], **(script or {})}
    return run(folder, script=script, env=ONE_THREAD, **{"benchmark": {"durationSeconds": seconds}, **more})


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def fault_and_twin(folder, name, finding, **more):
    assert finding not in findings(profile(folder, name, "cured", **more))
    report = profile(folder, name, **more)
    return report, findings(report)[finding]["evidence"]


def test_a_checkpoint_is_named_and_throughput_includes_it(tmp_path):
    report, evidence = fault_and_twin(tmp_path, "checkpoints", "PeriodicStall")
    steps = report["watch"]["steps"]
    stall = steps["stalls"][0]
    assert (stall["activity"], stall["everySteps"], report["findings"][0]["id"]) == ("Checkpoint", 20, "PeriodicStall")
    assert f"save_checkpoint ({SCRIPT} line {line_of('time.sleep(0.4)')})" in evidence
    assert steps["meanStepMs"] >= steps["usualStepMs"] + 0.9 * 400 / 20
    assert report["benchmark"]["throughput"] == pytest.approx(128_000 / steps["meanStepMs"])
    assert steps["batchSizeSource"] == "Inputs"


def test_an_evaluation_without_a_function_is_known_by_its_batches(tmp_path):
    report, evidence = fault_and_twin(tmp_path, "evaluation_in_the_loop", "PeriodicStall")
    assert evidence.startswith("Evaluation in") and f"line {line_of('time.sleep(0.04)')})" in evidence
    assert (report["benchmark"]["batchSize"], report["watch"]["steps"]["batchSizeSource"]) == (128, "DataLoader")


def test_a_leak_is_measured_and_its_variable_named(tmp_path):
    report, evidence = fault_and_twin(tmp_path, "leak", "MemoryGrowth", seconds=4)
    growth = report["watch"]["growth"]
    assert growth["bytesAStep"] == pytest.approx(128 * 1024 * 4, rel=0.25) and growth["stepsToLimit"] > 0
    assert f"`predictions` in leak ({SCRIPT} line {line_of('predictions.append')})" in evidence


def test_recompiling_names_the_guard_and_the_graph_break(tmp_path):
    report, evidence = fault_and_twin(tmp_path, "changing_shapes", "Recompiling")
    assert report["findings"][0]["id"] == "Recompiling" and not {"HostBound", "PeriodicStall"} & findings(report).keys()
    assert "size mismatch at index 0" in evidence and f"line {line_of('inputs.sum().item()')})" in evidence


def test_padding_is_counted_from_the_masks_with_the_micro_batches(tmp_path):
    report, evidence = fault_and_twin(tmp_path, "padding", "PaddingWaste", seconds=1)
    assert evidence.startswith("81% of the tokens") and "75% lie past" in evidence
    assert (report["watch"]["steps"]["backwardPasses"], report["benchmark"]["batchSize"]) == (3, 12)


def test_host_work_is_named_without_recorded_stacks(tmp_path):
    _, evidence = fault_and_twin(tmp_path, "slow_python", "HostBound")
    assert f"tidy_up ({SCRIPT} line {line_of('time.sleep(0.02)')})" in evidence


def test_what_holds_up_a_loaders_worker_is_named(tmp_path):
    report = profile(tmp_path, "slow_workers")
    assert f"in decode ({SCRIPT} line" in findings(report)["InputBound"]["evidence"]
    assert [flame["name"] for flame in report["watch"]["flames"]] == ["rank0", "rank0, DataLoader workers"]
    assert ";decode (" in (only_run(tmp_path / "results") / "stacks.txt").read_text()


def test_a_crowded_core_is_found(tmp_path):
    crowded, alone = (profile(tmp_path, "crowded", *cure, seconds=1) for cure in ((), ("cured",)))
    assert crowded["findings"][0]["id"] == "CpuStarved"
    assert alone["hardware"]["cpuWait"]["share"] < crowded["hardware"]["cpuWait"]["share"]


def test_a_second_optimizers_steps_are_explained_and_are_no_stall(tmp_path):
    report = profile(tmp_path, "two_optimizers")
    (other,) = report["watch"]["steps"]["otherOptimizers"]
    assert (other["name"], other["everySteps"]) == ("Adam (72 weights)", 5) and "PeriodicStall" not in findings(report)
    assert "steps once in every 5 steps" in modelprofile("analyze", only_run(tmp_path / "results")).stdout


def test_a_hang_names_each_ranks_collective_and_line(tmp_path):
    failure = profile(tmp_path, "skipped_collective", ranks=2, script={"hangSeconds": 2}, expect=1)["failure"]
    assert failure["reason"] == "Hung" and "After step 5" in failure["message"]
    assert f"rank 0 is in all_reduce, at {SCRIPT} line {line_of('group=metrics')}" in failure["message"]
    assert f"rank 1 is in backward, at {SCRIPT} line {line_of('outputs.sum().backward()')}" in failure["message"]
    assert "Rank 1 is behind in process group 1: all_reduce number 5 holds rank 0" in failure["message"]


@pytest.mark.parametrize(("to_the_end", "reason"), [(False, "Hung"), (True, "TimedOut")])
def test_one_process_hangs_too_unless_it_may_run_to_the_end(tmp_path, to_the_end, reason):
    script = {"hangSeconds": 1, "runToEnd": to_the_end}
    report = profile(tmp_path, "deadlock", script=script, timeoutSeconds=8 if to_the_end else 60, expect=1)
    assert report["failure"]["reason"] == reason


def test_long_work_that_other_ranks_wait_for_is_no_hang(tmp_path):
    report = profile(tmp_path, "long_pauses", ranks=2, script={"hangSeconds": 2}, benchmark={"requests": 10})
    assert len(report["workers"]) == 2 and report["watch"]["steps"]["stallSeconds"] > 6


def test_a_bare_command_is_watched_and_ctrl_c_gives_what_was_seen(tmp_path):
    command = [sys.executable, "-m", "kubectl_modelprofile", "run", "--json", "--", "python", SCRIPT, "checkpoints"]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "start_new_session": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        wait_for(lambda: any(tmp_path.glob("modelprofile-*/traces/*.json")), "the trace")
        os.killpg(process.pid, signal.SIGINT)
        report = json.loads(process.stdout.read())
    assert (process.returncode, report["name"], report["watch"]["sawTheEnd"]) == (130, "faults", False)
    assert "PeriodicStall" in findings(report) and "interrupted" in report["notes"][0]


def test_what_holds_memory_at_the_peak(tmp_path):
    report = profile(tmp_path, "checkpoints", "cured", seconds=0.2)
    weights = 4 * (257 * 1024 + 1025 * 1024)
    assert report["residentMemory"] == {"weightsBytes": weights, "gradientsBytes": 0, "optimizerStateBytes": 0}
    peak = report["workers"][0]["memory"][0]["atPeak"]
    assert weights <= peak["gradientsBytes"] < 1.3 * weights and peak["activationsBytes"] >= 128 * 1024 * 4
    assert peak["largest"][0] == {"operator": "AddmmBackward0", "bytes": 4 << 20, "count": 1}


def test_passes_inside_an_optimizers_closure_are_not_its_scratch(tmp_path):
    report = profile(tmp_path, "closure", seconds=0.2)
    peak = report["workers"][0]["memory"][0]["atPeak"]
    assert peak["optimizerBytes"] == 0 and peak["activationsBytes"] >= 256 * 4096 * 4
    assert report["residentMemory"]["gradientsBytes"] == report["residentMemory"]["weightsBytes"]


def test_where_stacks_cannot_be_sampled_the_run_says_so_and_goes_on(tmp_path):
    # The script takes the sampler away, as a sandbox that forbids it would.
    command = f'chmod a-x "${{PYTHONPATH%%:*}}/py-spy"; exec python {SCRIPT} checkpoints'
    report = run(tmp_path, script={"command": ["sh", "-c", command]}, benchmark={"durationSeconds": 2.5})
    assert "stacks could not be sampled" in " ".join(report["notes"]) and report["watch"]["flames"] == []
    assert "every 20 steps" in findings(report)["PeriodicStall"]["evidence"]


def test_a_run_that_was_not_accounted_for_is_not_called_healthy(tmp_path):
    run(tmp_path, script={"command": ["python", str(WORKLOADS / "scripts.py"), "training", "steps=8"]})
    page = (only_run(tmp_path / "results") / "report.html").read_text()
    assert '"verdict": "Inconclusive"' in page and "No bottleneck" not in page
