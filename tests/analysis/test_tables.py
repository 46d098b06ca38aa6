import pytest
import torch
from torch.profiler import ProfilerActivity, profile, schedule

from tests.reports import by_name, report_of
from tests.trace_builder import GIB, TENSOR_GEMM, TraceBuilder, steps_of, training_step


def worker_of(trace, folder):
    return report_of(trace.save(folder / "trace.json")).workers[0]


def test_a_step_splits_into_parts_that_add_up(tmp_path):
    worker = worker_of(steps_of(training_step), tmp_path)
    assert [step.step for step in worker.steps] == [1, 2, 3, 4]
    for step in worker.steps:
        parts = step.breakdown
        assert (parts.compute_us, parts.copies_us, parts.communication_us) == (8000, 1000, 2000)
        assert parts.data_loader_us == 5002
        assert sum(parts.parts().values()) == pytest.approx(step.elapsed_us)
    assert worker.gpu_busy_us == 4 * 11000
    assert worker.tensor_core_share == 0.75
    assert worker.memory[0].peak_allocated_bytes == 2 * GIB


def test_a_kernel_belongs_to_the_innermost_operator_around_its_launch(tmp_path):
    worker = worker_of(steps_of(training_step), tmp_path)
    operators = by_name(worker.operators)
    assert (operators["aten::relu"].self_gpu_us, operators["aten::relu"].total_gpu_us) == (0, 8000)
    assert (operators["aten::clamp_min"].self_gpu_us, operators["aten::clamp_min"].self_cpu_us) == (8000, 8)
    assert operators["aten::mm"].tflops == 2 * 1000 * 2000 * 3000 / 6000e-6 / 1e12
    assert worker.operators_by_shape[0].shapes == "Half[1000, 2000], Half[2000, 3000]"
    assert (worker.kernels[0].name, worker.kernels[0].calls, worker.kernels[0].gpu_us) == (TENSOR_GEMM, 4, 24000)


def test_only_an_operator_that_multiplies_has_a_rate(tmp_path):
    def step(trace):
        with (
            trace.span("aten::addmm", **{"Input Dims": [[8], [8, 8], [8, 8]], "Input type": ["float"] * 3}),
            trace.span("aten::copy_"),
        ):
            trace.spend(100)

    operators = worker_of(steps_of(step, gpus=0), tmp_path).operators
    assert [row.name for row in operators if row.tflops] == ["aten::addmm"]


def test_streams_that_overlap_count_once(tmp_path):
    def step(trace):
        trace.compute(1000)
        trace.all_reduce(400, after_compute=False)
        trace.wait()

    worker = worker_of(steps_of(step), tmp_path)
    assert (worker.gpu_busy_us, worker.breakdown.overlap_us, worker.breakdown.communication_us) == (4000, 1600, 0)


def test_a_step_lasts_until_its_kernels_end_when_the_host_runs_ahead(tmp_path):
    last = worker_of(steps_of(lambda trace: trace.compute(5000)), tmp_path).steps[-1]
    assert (last.duration_us, last.elapsed_us) == (8, 5000)


def test_the_sliver_after_the_last_step_is_no_step(tmp_path):
    trace = steps_of(training_step)
    with trace.step():
        pass
    assert len(worker_of(trace, tmp_path).steps) == 4


def test_kernels_alone_make_a_report(tmp_path):
    trace = TraceBuilder(gpus=2)
    trace.enqueue("a", 100, correlation=1)
    trace.enqueue("b", 50, correlation=2, device=1)
    worker = worker_of(trace, tmp_path)
    assert (worker.steps, worker.operators, worker.gpu_busy_us) == ([], [], 100)
    assert [device.busy_share for device in worker.devices] == [1, 0.5]


def record(step, path, **options):
    cycle = schedule(wait=0, warmup=1, active=3, repeat=1)
    with profile(activities=[ProfilerActivity.CPU], schedule=cycle, record_shapes=True, **options) as profiler:
        for _ in range(4):
            step()
            profiler.step()
    profiler.export_chrome_trace(str(path))
    return report_of(path).workers[0], profiler


def training():
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Linear(62, 8))
    images = torch.randn(8, 3, 64, 64)
    return lambda: model(images).sum().backward()


@pytest.mark.parametrize("with_stack", [False, True])
def test_self_times_match_torchs_own(tmp_path, with_stack):
    worker, profiler = record(training(), tmp_path / "trace.json", with_stack=with_stack)
    expected = {row.key: row.self_cpu_time_total for row in profiler.key_averages() if "::" in row.key}
    ours = {row.name: row.self_cpu_us for row in worker.operators if "::" in row.name}
    assert len(ours) > 20 and ours == pytest.approx(expected, rel=0.003, abs=0.1)
    assert worker.gpu_busy_us is None and worker.to_dict()["gpuBusyUs"] is None


def test_backward_time_goes_to_the_module_and_line_of_its_forward(tmp_path):
    worker, _ = record(training(), tmp_path / "trace.json", with_stack=True)
    operators = by_name(worker.operators)
    both = operators["aten::conv2d"].total_cpu_us + operators["aten::convolution_backward"].total_cpu_us
    assert by_name(worker.modules)["Sequential_0/Conv2d_0"].self_cpu_us >= both * 0.999
    assert "test_tables.py" in worker.source_lines[0].name
