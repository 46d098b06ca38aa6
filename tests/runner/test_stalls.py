"""The account of a run, on steps and samples that are made up, so that the right figures are known."""

import math

import numpy as np
import pytest

from modelprofile.api.watch import Place
from profiler_runner.recorder.contract import Phase, StepRow
from profiler_runner.watch.growth import find_growth
from profiler_runner.watch.stacks import Samples, StackSamples, flame
from profiler_runner.watch.stalls import account_for
from profiler_runner.watch.steps import ROW, Steps


def place(function, line=1, origin="User", file="train.py"):
    return Place(function=function, file=file, line=line, origin=origin)


WORK = (place("<module>", 5), place("Linear.forward", origin="Torch", file="torch/nn/modules/linear.py"))
SAVE = (place("<module>", 7), place("save", origin="Torch", file="torch/serialization.py"))
HOOK = place("Trainer._maybe_log_save_evaluate", origin="Library")
EVALUATE = (place("<module>", 5), HOOK, place("Trainer.evaluate", origin="Library"), WORK[1])
PLOT = (place("<module>", 9), place("plot_losses", 30))


def watch(count, extra=lambda step: [], usual=lambda step: 0.01, memory=lambda step: 100, compiling=lambda step: 0):
    """`extra` gives a step's further stacks with their seconds. They are sampled at random, 10 times a second."""
    rows, stretches, now = [], [], 1000.0
    for step in range(1, count + 1):
        began = now
        for stack, seconds in [*extra(step), (WORK, usual(step) + compiling(step))]:
            stretches.append((now := now + seconds, stack))
        phase = Phase.WARM_UP if step < 3 else Phase.TIMED
        rows.append(StepRow(now - began, now, phase, compiling(step), 0, 0, 0, 1, 0, *[memory(step)] * 2, math.nan, 0))
    gaps = np.random.default_rng(0).exponential(0.1, int(12 * (now - 1000)))
    times = [time for time in (1000 + np.cumsum(gaps)).tolist() if time < now]
    stacks = list(dict.fromkeys(stack for _, stack in stretches))
    places = list(dict.fromkeys(each for stack in stacks for each in stack))
    stored = StackSamples(
        places=places,
        stacks=[[places.index(each) for each in stack] for stack in stacks],
        times=times,
        seconds=[0.1] * len(times),
        stack_numbers=[stacks.index(stretches[at][1]) for at in np.searchsorted([end for end, _ in stretches], times)],
    )
    return Steps(np.array(list(map(tuple, rows)), ROW), on_gpu=False), Samples(stored)


def every(steps, *stalls):
    return lambda step: list(stalls) if step % steps == 1 and step > 1 else []


def shares(account):
    return {stall.activity: stall.share for stall in account.stalls}


@pytest.mark.parametrize("count", [205, 299, 301, 399])
def test_shares_are_of_whole_rounds_wherever_the_watching_stops(count):
    account = account_for(*watch(count, every(100, (SAVE, 3))))
    assert shares(account) == pytest.approx({"Checkpoint": 0.75}, abs=0.01)
    assert account.mean_step == pytest.approx(0.04, rel=0.02) and account.stalls[0].every_steps == 100


def test_two_causes_in_one_stall_are_told_apart():
    account = account_for(*watch(1000, every(100, (EVALUATE, 2), (SAVE, 1))))
    assert shares(account) == pytest.approx({"Evaluation": 0.5, "Checkpoint": 0.25}, abs=0.03)
    assert account.stalls[0].place.function == "Trainer.evaluate"


def test_stalls_that_are_shorter_than_the_time_between_samples():
    account = account_for(*watch(3000, every(5, (PLOT, 0.02))))
    assert shares(account) == pytest.approx({"Logging": 2 / 7}, abs=0.01) and account.stalls[0].every_steps == 5


def test_a_checkpoint_that_was_seen_once_repeats_no_sooner_than_it_came():
    (stall,) = account_for(*watch(350, every(200, (SAVE, 2)))).stalls
    assert (stall.count, stall.every_steps, stall.share) == (1, 201, pytest.approx(0.5, abs=0.01))


@pytest.mark.parametrize(("ending_seconds", "share"), [(0.1, 1 / 2), (10, 2 / 3)])
def test_one_evaluation_in_a_finished_run_repeats_only_if_the_ending_may_hold_another(ending_seconds, share):
    (stall,) = account_for(*watch(1000, every(500, (EVALUATE, 10))), ending_seconds).stalls
    assert stall.share == pytest.approx(share, abs=0.01)


def test_a_burst_does_not_repeat():
    (stall,) = account_for(*watch(1000, lambda step: [(PLOT, 1)] * (step in (10, 12, 14)))).stalls
    assert (stall.count, stall.every_steps) == (3, None)


def test_steps_that_vary_with_their_batches_are_usual():
    lengths = np.random.default_rng(1).lognormal(-4, 0.5, 2001)
    assert sum(shares(account_for(*watch(2000, usual=lambda step: lengths[step]))).values()) < 0.03


def test_without_samples_a_stall_is_timed_and_not_named():
    (stall,) = account_for(watch(500, every(100, (SAVE, 1)))[0], Samples(None)).stalls
    assert (stall.place, stall.every_steps, stall.share) == (None, 100, pytest.approx(0.5))


@pytest.mark.parametrize(("until", "share"), [(1000, 0.5), (200, None)])
def test_compiling_that_has_stopped_is_start_up(until, share):
    account = account_for(*watch(1000, compiling=lambda step: 0.1 * (step % 10 == 0 and step <= until)))
    assert account.recompiling_share == (share and pytest.approx(share, abs=0.01)) and account.stalls == []


@pytest.mark.parametrize(
    ("memory", "grows"),
    [
        (lambda step: 100 + step, True),
        (lambda step: 100 + 50 * (step // 50), True),
        (lambda step: 100 + min(step, 300), False),
        (lambda step: 100 + step % 200, False),
        (lambda step: 100 + 500 * (step > 500), False),
        (lambda step: 100 + step / 100, False),
    ],
    ids=["leak", "in jumps", "a cache fills", "let go each epoch", "one jump", "creep"],
)
def test_growth_must_go_on(memory, grows):
    class Recording:
        rank, gpu_limit_mib, host_limit_mib = 0, None, 5100

    found = find_growth(watch(1000, memory=memory)[0], Recording)
    assert [(round(each.bytes_a_step / 2**20, 1), round(each.steps_to_limit, -2)) for each in found] == [
        (1, 4000)
    ] * grows


def test_resident_memory_that_wanders_is_no_growth():
    class Recording:
        rank, gpu_limit_mib, host_limit_mib = 0, None, 5100

    for seed in range(50):
        steps, _ = watch(150)
        steps.rows["host_mib"] = 1000 + np.random.default_rng(seed).normal(2, 30, len(steps)).cumsum()
        assert find_growth(steps, Recording) == []


def test_the_series_and_the_flame_graph_stay_small():
    steps, _ = watch(20_000, every(5000, (SAVE, 1)), usual=lambda step: 0.001)
    series = steps.series()
    assert len(series.step) == 400 and sum(time > 1000 for time in series.longest_ms) == 3
    nodes = flame("rank0", [((WORK[0], place("f", line)), 1.0) for line in range(5000)]).nodes
    assert len(nodes) == 600 and (nodes[0].depth, nodes[0].seconds) == (0, 5000)
