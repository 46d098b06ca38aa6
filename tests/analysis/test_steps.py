"""Steps of traces that have no ProfilerStep."""

import pytest
import torch

from tests.reports import ids, report_of, worker_of
from tests.trace_builder import TraceBuilder


def serve(trace, mark, kernel_us):
    with trace.span(mark, "user_annotation"):
        trace.compute(kernel_us)
    trace.compute(100, "aten::argmax", "sampling")
    trace.wait()


@pytest.mark.parametrize(
    ("source", "prefill", "decode"),
    [
        ("vLLM", "execute_context_1(888)_generation_0(0)", "execute_context_0(0)_generation_4(4)"),
        ("vLLM", "execute_9_context_2(sq9sk9)_generation_0(sq0sk0)", "execute_2_context_0(sq0)_generation_20(sq2)"),
        ("SGLang", "step[EXTEND bs=2 toks=64]", "step[DECODE bs=2]"),
    ],
)
def test_a_servers_prefill_and_decode_steps_are_apart(tmp_path, source, prefill, decode):
    trace = TraceBuilder()
    for _ in range(2):
        serve(trace, prefill, 9000)
        for _ in range(3):
            serve(trace, decode, 2000)
        trace.spend(5e6)  # No request comes.
    report = report_of(trace.save(tmp_path / "trace.json"))
    (worker,) = report.workers
    phases = [(phase.name, phase.steps, phase.breakdown.compute_us) for phase in worker.phases]
    assert (worker.step_source, phases) == (source, [("Prefill", 2, 2 * 9100), ("Decode", 6, 6 * 2100)])
    assert ids(report) == []


@pytest.mark.parametrize("optimizers", [1, 2])
def test_an_optimizers_steps_are_steps(tmp_path, optimizers):
    layers = [torch.nn.Linear(8, 8) for _ in range(optimizers)]
    each = [torch.optim.SGD(layer.parameters(), lr=0.1) for layer in layers]
    with torch.profiler.profile() as profiler:
        for _ in range(3):
            torch.nn.Sequential(*layers)(torch.ones(8)).sum().backward()
            for optimizer in each:
                optimizer.step()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    (worker,) = report_of(tmp_path / "trace.json").workers
    assert (worker.step_source, [step.step for step in worker.steps]) == ("Optimizer", [1, 2, 3])
    assert worker.outside_steps_us == 0


def test_the_time_between_cycles_is_no_part_of_a_trace_without_steps(tmp_path):
    cycles = [TraceBuilder(later=later) for later in (0, 1e7)]
    for trace in cycles:
        trace.compute(4000)
    report = report_of(*(trace.save(tmp_path / f"trace_{number}.json") for number, trace in enumerate(cycles)))
    assert report.workers[0].elapsed_us == 2 * worker_of(cycles[0], tmp_path).elapsed_us and ids(report) == []
