import pytest
import torch

from modelprofile.report.summary import headline, summarise
from tests.reports import by_name, record, report_of, worker_of
from tests.trace_builder import GIB, TENSOR_GEMM, TraceBuilder, inputs, steps_of, training_step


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


def test_work_from_before_the_steps_is_in_no_table(tmp_path):
    trace = TraceBuilder()
    trace.enqueue("launched before tracing", 3000, correlation=10**6)
    trace.compute(2000, "aten::fill_", "warming up")
    with trace.step():
        trace.compute(1000)
        trace.wait()
    worker = worker_of(trace, tmp_path)
    assert [(row.name, row.gpu_us) for row in worker.kernels] == [(TENSOR_GEMM, 1000)]
    assert "aten::fill_" not in by_name(worker.operators)
    assert (worker.outside_steps_us, worker.gpu_busy_us, worker.breakdown.compute_us) == (5000, 6000, 1000)


@pytest.mark.parametrize("with_launches", [True, False])
def test_external_ids_link_kernels_that_have_no_correlation(tmp_path, with_launches):
    trace = steps_of(lambda trace: (trace.compute(700), trace.compute(300, "aten::add", "add")))
    operator = launch = None
    for number, event in enumerate(trace.events, 1):
        event["args"].pop("correlation", None)
        operator = number if event["cat"] == "cpu_op" else operator
        launch = number if event["cat"] == "cuda_driver" else launch
        event["args"]["External id"] = (launch if with_launches else operator) if event["cat"] == "kernel" else number
    trace.events = [event for event in trace.events if with_launches or event["cat"] != "cuda_driver"]
    assert {row.name: row.self_gpu_us for row in worker_of(trace, tmp_path).operators} == {
        "aten::mm": 2800,
        "aten::add": 1200,
    }


@pytest.mark.parametrize(
    ("kernel", "part"),
    [
        ("void deep_ep::intranode::dispatch<8, 768>(int4*)", "communication_us"),
        ("void deep_ep::internode_ll::combine<7168>(void*)", "communication_us"),
        ("void multimem_all_reduce_kernel<c10::BFloat16, 16>()", "communication_us"),
        ("void deep_ep::layout::get_dispatch_layout<256>(long const*)", "compute_us"),
        ("triton_poi_fused_all_reduce_add_0", "compute_us"),
        ("void SmallReduceKernel<float>()", "compute_us"),
    ],
)
def test_kernels_that_exchange_data_are_communication(tmp_path, kernel, part):
    worker = worker_of(steps_of(lambda trace: trace.compute(1000, "moe::layer", kernel)), tmp_path)
    assert getattr(worker.breakdown, part) == 4000


def test_tensor_cores_are_unknown_where_the_name_does_not_tell(tmp_path):
    kernels = {TENSOR_GEMM: True, "void at::native::reduce_kernel<512>()": False, "fused_moe_kernel": None}
    worker = worker_of(steps_of(lambda trace: [trace.compute(100, kernel=name) for name in kernels]), tmp_path)
    assert {row.name: row.tensor_cores for row in worker.kernels} == kernels
    assert worker.tensor_core_share is None


@pytest.mark.parametrize(
    ("name", "category", "part"),
    [
        ("FSDP::all_gather", "user_annotation", "host_work_us"),
        ("FSDP::all_gather", "cpu_op", "host_work_us"),
        ("my::label", "user_annotation", "host_work_us"),
        ("_c10d_functional::wait_tensor", "cpu_op", "host_work_us"),
        ("fused_mul_add_relu", "cpu_op", "compute_us"),
        ("convolution+relu", "cpu_op", "compute_us"),
        ("Torch-Compiled Region: 0/0", "user_annotation", "compute_us"),
    ],
)
def test_on_a_cpu_fused_operators_compute_and_labels_do_not(tmp_path, name, category, part):
    def step(trace):
        with trace.span(name, category):
            trace.spend(1000)

    assert getattr(worker_of(steps_of(step, gpus=0), tmp_path).breakdown, part) >= 4000


def test_a_label_is_never_the_costliest_operator(tmp_path):
    def step(trace):
        with trace.span("my graph", "user_annotation"):
            trace.enqueue("replayed", 9000, trace.call("cudaGraphLaunch"))
        trace.compute(1000)

    report = report_of(steps_of(step).save(tmp_path / "trace.json"))
    assert [(each.name, each.percent) for each in summarise(report).operators] == [("aten::mm", 10)]
    assert headline(report).endswith("The costliest kernel is replayed, with 90% of kernel time.")


@pytest.mark.parametrize("gpus", [0, 1])
def test_compiling_is_a_part_of_its_own(tmp_path, gpus):
    def multiply(trace):
        with trace.span("aten::mm", **inputs([64, 64], [64, 64])):
            trace.enqueue(TENSOR_GEMM, 1000, trace.call("cudaLaunchKernel")) if gpus else None
            trace.spend(1000)

    def step(trace):
        with trace.span("Torch-Compiled Region: 0/1"):
            with trace.span("_compile.compile_inner (dynamo_timed)", "user_annotation"):
                trace.spend(8000)
                multiply(trace)
            multiply(trace)

    report = report_of(steps_of(step, gpus=gpus).save(tmp_path / "trace.json"))
    (worker,) = report.workers
    assert (worker.breakdown.compiling_us, worker.breakdown.compute_us) == pytest.approx((36_000, 4000), rel=0.01)
    assert sum(worker.breakdown.parts().values()) == pytest.approx(worker.elapsed_us)
    assert by_name(worker.operators)["aten::mm"].flops == 4 * 2 * 64**3
    assert (report.findings, summarise(report).bottleneck) == ([], "Compiling")


def test_the_loop_that_was_running_is_not_charged_to_one_line(tmp_path):
    model, images = torch.nn.Linear(256, 256), torch.randn(256, 256)
    with torch.profiler.profile(with_stack=True) as profiler:
        for _ in range(2):
            model(images).relu()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    worker = report_of(tmp_path / "trace.json").workers[0]
    loop = "test_tables.py: test_the_loop_that_was_running_is_not_charged_to_one_line"
    assert {row.name.partition(loop)[2] for row in worker.source_lines} == {
        " > nn.Module: Linear_0",
        " > <built-in method relu of Tensor object>",
    }
    product = by_name(worker.operators)["aten::addmm"]
    assert ([each.name for each in product.modules], product.sources[0].time_us) == (["Linear_0"], product.self_cpu_us)


def test_the_longest_idle_stretch_says_what_the_host_did(tmp_path):
    trace = steps_of(lambda trace: (trace.compute(1000), trace.wait()), count=2)
    with trace.step(), trace.span("net.py(9): log", "python_function"):
        with trace.span("aten::empty"):
            trace.call("cudaMalloc", 7000)
        trace.compute(1000)
    (stretch,) = worker_of(trace, tmp_path).idle_stretches
    assert (stretch.step, stretch.host, stretch.function) == (3, "cudaMalloc", "net.py(9): log")
    assert stretch.duration_us == pytest.approx(7000, abs=20)
