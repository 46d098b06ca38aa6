import pytest

from tests.commands import WORKLOADS, finding_ids, only_run, run

SCRIPT = str(WORKLOADS / "scripts.py")


def profile(folder, *arguments, script=None, **more):
    return run(folder, script={"command": ["python", SCRIPT, *arguments], **(script or {})}, **more)


def log(folder):
    return (only_run(folder / "results") / "workload.log").read_text()


def calls(worker, operator):
    return sum(row["calls"] for row in worker["operators"] if row["name"] == operator)


def test_steps_are_optimizer_steps(tmp_path):
    schedule = {"wait": 1, "active": 2, "repeat": 2}
    report = profile(tmp_path, "training", "accumulate=3", script={"batchSize": 12}, profiler=schedule)
    (worker,), benchmark = report["workers"], report["benchmark"]
    assert report["environment"]["stepSource"] == "Optimizer"
    assert ([step["step"] for step in worker["steps"]], calls(worker, "aten::linear")) == ([2, 3, 6, 7], 4 * 3)
    assert benchmark["calls"] == 10 and benchmark["latencyMs"]["min"] >= 15
    assert benchmark["throughput"] == pytest.approx(12_000 / benchmark["latencyMs"]["mean"])
    assert report["environment"]["peaks"]["float32Tflops"] > 0
    assert report["environment"]["counted"] == "SGD (68 weights)" and "Traceback" not in log(tmp_path)


def test_a_module_keeps_its_own_sitecustomize_and_may_run_to_the_end(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; print('site was customised', file=sys.stderr)")
    script = {"command": ["python", "-m", "scripts", "training", "steps=40"], "runToEnd": True}
    report = run(tmp_path, script=script, env={"PYTHONPATH": f"{tmp_path}:{WORKLOADS}"})
    assert len(report["workers"][0]["steps"]) == 3 and report["notes"] == []
    assert "site was customised" in log(tmp_path) and "trained to the end" in log(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "counted", "linears_a_step"),
    [
        ("stepping_in_backward", "SGD (4 weights)", 1),
        ("recomputing", "Linear (68 weights)", 2),
        ("calling_forward", "Recurrent (272 weights)", 4),
        ("small_module_first", "Recurrent (272 weights)", 9),
        ("small_module_first seconds=1.6", "Recurrent (272 weights)", 9),
        ("thread_for_each_request", "Linear (68 weights)", 1),
        ("compiled_step", "SGD (68 weights)", 1),
    ],
)
def test_the_real_step_is_counted_and_traced(tmp_path, arguments, counted, linears_a_step):
    report = profile(tmp_path, *arguments.split(), benchmark={"durationSeconds": 3 if "=" in arguments else 0.5})
    (worker,) = report["workers"]
    assert report["environment"]["counted"] == counted
    assert (len(worker["steps"]), calls(worker, "aten::linear")) == (3, 3 * linears_a_step)


def test_a_slow_import_is_not_taken_for_the_work(tmp_path):
    report = profile(tmp_path, "slow_import", profiler={"withStack": True})
    assert report["environment"]["stepSource"] == "Optimizer" and "Traceback" not in log(tmp_path)


def test_steps_outlive_os_exit(tmp_path):
    report = profile(tmp_path, "exiting_abruptly")
    assert report["benchmark"]["calls"] + report["benchmark"]["warmupCalls"] == 12


def test_an_error_of_ours_is_a_note_and_the_script_goes_on(tmp_path):
    report = profile(tmp_path, "breaking_the_recorder", script={"runToEnd": True})
    assert "a fault of ours" in report["notes"][0] and "UnicodeDecodeError" in report["notes"][0]
    assert "trained to the end" in log(tmp_path) and report["benchmark"]["calls"] == 10


def test_our_profiler_makes_way_for_one_that_the_script_starts(tmp_path):
    report = profile(tmp_path, "starting_an_old_profiler_late", script={"runToEnd": True})
    assert "only one profiler" in report["notes"][0] and "aten::addmm" in log(tmp_path)


def test_without_an_optimizer_steps_are_forward_calls_and_loader_workers_are_no_ranks(tmp_path):
    report = profile(tmp_path, "inference")
    (worker,) = report["workers"]
    assert report["environment"]["stepSource"] == "Forward"
    assert (len(worker["steps"]), calls(worker, "aten::linear"), calls(worker, "aten::mse_loss")) == (3, 6, 3)
    assert (report["benchmark"]["batchSize"], report["watch"]["steps"]["batchSizeSource"]) == (1, "DataLoader")


def test_a_model_that_threads_share_is_traced_on_one_of_them(tmp_path):
    report = profile(tmp_path, "threads")
    assert report["notes"] == [] and len(report["workers"][0]["steps"]) == 3


def test_a_script_under_another_profiler_is_timed_and_not_broken(tmp_path):
    report = profile(tmp_path, "old_profiler", script={"runToEnd": True})
    assert "only one profiler" in report["notes"][0] and "trained to the end" in log(tmp_path)


@pytest.mark.parametrize("script", ["plain_tensors", "slow_to_compile"])
def test_without_modules_a_window_of_time_is_traced_once_the_script_is_set_up(tmp_path, script):
    report = profile(tmp_path, script)
    assert report["environment"]["stepSource"] == "Window" and "benchmark" not in report
    assert report["workers"][0]["steps"] == [] and calls(report["workers"][0], "aten::mm")


def test_a_scripts_own_traces_are_collected_and_it_keeps_them_too(tmp_path):
    report = profile(tmp_path, "own_profiler")
    assert (report["environment"]["stepSource"], len(report["workers"][0]["steps"])) == ("OwnProfiler", 2)
    assert [path.stat().st_size > 1000 for path in (tmp_path / "theirs").iterdir()] == [True]


@pytest.mark.parametrize(("framework", "linears_a_step"), [("lightning", 1), ("trainer", 2 * 8)])
def test_training_frameworks(tmp_path, framework, linears_a_step):
    report = profile(tmp_path, framework)
    assert report["environment"]["stepSource"] == "Optimizer"
    assert calls(report["workers"][0], "aten::linear") == 3 * linears_a_step


def test_ranks_that_a_script_starts_make_one_report(tmp_path):
    report = profile(tmp_path, "two_ranks", benchmark={"durationSeconds": 0.5})
    assert [(worker["rank"], len(worker["steps"])) for worker in report["workers"]] == [(0, 3), (1, 3)]
    assert next(each["ranks"] for each in report["findings"] if each["id"] == "Straggler") == [1]


def test_the_users_own_torchrun_is_not_taken_for_a_rank(tmp_path):
    report = run(tmp_path, script={"command": ["torchrun", "--standalone", "--nproc-per-node=2", SCRIPT, "training"]})
    assert [worker["name"] for worker in report["workers"]] == ["rank0", "rank1"]
    assert "Traceback" not in log(tmp_path)


@pytest.mark.parametrize(("steps", "traced"), [(8, 0), (16, 2)])
def test_a_script_that_ends_early_gives_what_there_is_and_says_so(tmp_path, steps, traced):
    report = profile(tmp_path, "training", f"steps={steps}")
    assert report["notes"][0].startswith("The script ended before") and report["benchmark"]["calls"]
    assert sum(len(worker["steps"]) for worker in report["workers"]) == traced


def test_a_script_that_crashes_gives_what_there_is_and_says_why(tmp_path):
    report = profile(tmp_path, "training", "fail_at=16", expect=1)
    assert report["failure"]["reason"] == "WorkloadFailed" and "the data is bad" in report["failure"]["message"]
    assert report["benchmark"]["calls"] == 10 and report["workers"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["absent"], "could not be started"),
        (["python", "-c", "pass"], "before any step"),
        (["false"], "status 1"),
        (["python", "absent.py"], "can't open file"),
    ],
)
def test_a_command_without_steps_fails_with_the_cause(tmp_path, command, words):
    report = run(tmp_path, script={"command": command}, expect=1)
    assert words in report["failure"]["message"] and finding_ids(report) == []


def test_a_scripts_standard_output_is_its_own(tmp_path):
    command = f"python {SCRIPT} training steps=30 > output.txt"
    run(tmp_path, script={"command": ["sh", "-c", command], "runToEnd": True})
    assert (tmp_path / "output.txt").read_text() == "trained to the end\ncleaned up\n"
