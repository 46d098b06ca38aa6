"""The recorder's dataclasses against the API that it may not import."""

import dataclasses
import typing

import pytest

from modelprofile.api import budget, hardware, peaks, report, status, target, tuning, watch, workload
from profiler_runner import node_output
from profiler_runner.recorder import contract
from profiler_runner.recorder.codec import decode, encode
from profiler_runner.recorder.tuning import messages
from profiler_runner.watch.stacks import StackSamples

# Each class of the API that the contract mirrors, and its fields that the recorder neither reads nor writes.
MIRRORED = {
    workload.Input: set(),
    workload.Generation: set(),
    workload.Model: {"config_file", "kwargs_json"},
    workload.Script: set(),
    target.Target: {"selector", "pod", "container"},
    workload.Profiler: set(),
    workload.Benchmark: set(),
    workload.Tuning: {"price_per_hour"},
    budget.Budget: {"max_slowdown_percent", "baseline"},
    report.Failure: set(),
    report.Environment: set(),
    report.Latency: set(),
    report.TrainingPhases: set(),
    report.GenerationResult: set(),
    report.LoaderStarts: set(),
    report.BenchmarkResult: {"cost_per_million", "profiler_overhead", "handover_us", "one_thread_ms"},
    report.ResidentMemory: set(),
    peaks.Peaks: {"float64_tflops", "float8_tflops", "int8_tflops"},
    watch.Place: set(),
    watch.Padding: set(),
    watch.Holder: set(),
    watch.Compiling: set(),
    watch.CompiledFunction: set(),
    watch.GraphBreak: set(),
    StackSamples: set(),
    hardware.CpuWait: set(),
    hardware.ProcessUse: set(),
    hardware.GpuSample: {"phase", "step"},
    tuning.Candidate: {"cost_per_million"},
    tuning.TuningResult: set(),
    node_output.SampledGpu: set(),
    node_output.CpuCounters: set(),
    node_output.HardwareSamples: set(),
}
READ_IN_PART = (node_output.Recording, node_output.Exit)


def mirror_of(model):
    return getattr(contract, model.__name__)


def choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    return set().union(*map(choices, typing.get_args(hint)))


@pytest.mark.parametrize("model", MIRRORED, ids=lambda model: model.__name__)
def test_fields_and_their_choices_are_the_apis(model):
    hints = typing.get_type_hints(mirror_of(model))
    assert hints.keys() == model.model_fields.keys() - MIRRORED[model]
    for name, hint in hints.items():
        assert choices(hint) in (set(), choices(model.model_fields[name].annotation)), name


@pytest.mark.parametrize("model", READ_IN_PART, ids=lambda model: model.__name__)
def test_publish_reads_only_what_the_recorder_writes(model):
    assert model.model_fields.keys() <= {field.name for field in dataclasses.fields(mirror_of(model))}


def test_reasons_are_the_apis():
    assert all(status.Reason[reason.name] == reason.value for reason in contract.Reason)


@pytest.mark.parametrize(
    "answer",
    [messages.Traced(), messages.Turn([0.5], 1.0), contract.Failure(contract.Reason.OOM_KILLED, "full")],
)
def test_a_member_of_a_union_comes_back_as_itself(answer):
    assert decode(messages.Answer, encode(answer)) == answer


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"code": 0, "failure": {"reason": "Other", "message": ""}}'])
def test_other_content_is_refused(text):
    with pytest.raises(ValueError):
        decode(contract.Exit, text)
