"""Work against peaks, on traces of a GPU whose data sheet says 989 TFLOP/s in bfloat16 and 3,350 GB/s."""

from contextlib import nullcontext

import pytest
import torch

from modelprofile.analysis.roofline.datasheets import datasheet
from modelprofile.api.peaks import Peaks
from modelprofile.api.report import Environment
from modelprofile.report.summary import summarise
from profiler_runner.recorder.peaks import measure_peaks
from tests.reports import benchmark_of, by_name, ids, record, report_of, worker_of
from tests.trace_builder import GIB, H100, PLAIN_GEMM, TENSOR_GEMM, inputs, steps_of

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4>()"
WIDE, SCORES = [8192, 8192], [64, 2048, 2048]
PRODUCT_US, PASS_US = 2 * 8192**3 / 989e6, 2 * 8192**2 / 3350e3
"""At the peaks: the product of two WIDE matrices, and reading or writing one."""


def product(trace, share=0.8):
    trace.compute(PRODUCT_US / share, **inputs(WIDE, WIDE))


def elementwise(trace, name, operands=1, share=0.8):
    trace.compute((operands + 1) * PASS_US / share, f"aten::{name}", ELEMENTWISE, **inputs(*[WIDE] * operands))


def report_on_h100(step, folder, **known):
    return report_of(steps_of(step, device=H100).save(folder / "trace.json"), **known)


def test_each_operator_has_its_bound_and_the_step_its_floor(tmp_path):
    def step(trace):
        product(trace)
        elementwise(trace, "add", 2, share=0.5)
        trace.compute(2, "aten::neg", ELEMENTWISE, **inputs([16]))

    report = report_on_h100(step, tmp_path)
    rows, summary = report.workers[0].operators, summarise(report)
    assert [(row.bound, round(row.roof_share, 2)) for row in rows] == [
        ("Compute", 0.8),
        ("Memory", 0.5),
        ("Latency", 0),
    ]
    step_us = PRODUCT_US / 0.8 + 3 * PASS_US / 0.5
    assert summary.flops_utilisation_percent == pytest.approx(100 * PRODUCT_US / step_us, abs=0.3)
    assert summary.step_floor_ms == pytest.approx((PRODUCT_US + 3 * PASS_US) / 1000, rel=0.001)
    assert summary.modelled_percent == 100
    assert report.workers[0].roofline.peaks == Peaks(bfloat16_tflops=989, memory_gb_per_second=3350)


def test_utilisation_is_of_the_untraced_step_where_that_is_known(tmp_path):
    report = report_on_h100(lambda trace: (trace.spend(5000), product(trace)), tmp_path, benchmark=benchmark_of(2))
    assert report.workers[0].roofline.flops_utilisation == pytest.approx(PRODUCT_US / 2000)


def test_utilisation_is_absent_when_products_go_uncounted(tmp_path):
    def step(trace):
        product(trace)
        trace.compute(1000, "custom::experts", "fused_moe_kernel")

    roofline = report_on_h100(step, tmp_path).workers[0].roofline
    assert (roofline.flops_utilisation, round(roofline.modelled_share, 2)) == (None, 0.58)


@pytest.mark.parametrize(("kernel", "peak"), [(PLAIN_GEMM, 67), (TENSOR_GEMM, 494.5)])
def test_float32_is_held_against_the_units_that_ran_it(tmp_path, kernel, peak):
    report = report_on_h100(lambda it: it.compute(20_000, kernel=kernel, **inputs(WIDE, WIDE, dtype="float")), tmp_path)
    assert report.workers[0].operators[0].roof_share == pytest.approx(2 * 8192**3 / 20_000e6 / peak, rel=0.001)


def test_a_copy_from_the_host_is_not_held_against_the_gpus_memory(tmp_path):
    def step(trace):
        with trace.span("aten::copy_", **inputs(WIDE, WIDE)):
            trace.enqueue("Memcpy HtoD (Pinned -> Device)", 5000, trace.call("cudaMemcpyAsync"), "gpu_memcpy")

    assert report_on_h100(step, tmp_path).workers[0].operators[0].bytes is None


def test_given_peaks_come_before_the_data_sheets_and_those_before_measured_ones(tmp_path):
    measured = Peaks(bfloat16_tflops=900, memory_gb_per_second=2000)
    run = Environment(device="GPU", gpus=1, torch_version="2", threads=1, peaks=measured)

    def used(device, **known):
        roofline = worker_of(steps_of(product, device=device), tmp_path, **known).roofline
        return roofline.peaks and (*roofline.peaks.to_dict().values(), roofline.peaks_source)

    assert used("New GPU") is None
    assert used("New GPU", environment=run) == (900, 2000, "measured")
    assert used(H100, environment=run) == (989, 3350, "data sheet")
    assert used(H100, given_peaks=Peaks(bfloat16_tflops=800)) == (800, 3350, "given, and data sheet")


def test_peaks_that_the_model_beats_give_no_utilisation(tmp_path):
    report = report_on_h100(product, tmp_path, given_peaks=Peaks(bfloat16_tflops=100))
    assert summarise(report).flops_utilisation_percent is None and "too low" in report.notes[0]


@pytest.mark.parametrize(
    ("name", "gib", "bandwidth"),
    [
        ("NVIDIA A100-SXM4-40GB", 40, 1555),
        ("NVIDIA A100-PG509-200", 79, 2039),
        ("NVIDIA L4", 22, 300),
        ("NVIDIA L40", 45, None),
        ("NVIDIA GH200 480GB", 95, None),
        ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", 10, None),
        ("NVIDIA A10-4Q", 4, None),
        ("AMD Instinct MI300X", 24, None),
    ],
)
def test_a_data_sheet_is_only_for_that_whole_gpu(name, gib, bandwidth):
    assert getattr(datasheet(name, gib * GIB), "memory_gb_per_second", None) == bandwidth


def chain(trace):
    product(trace)
    for name in ("pow", "neg", "exp", "tanh", "sigmoid"):
        elementwise(trace, name)


def attention(trace):
    heads = [64, 2048, 64]
    trace.compute(400, "aten::bmm", **inputs(heads, [64, 64, 2048]))
    trace.compute(400, "aten::div", ELEMENTWISE, **inputs(SCORES, []))
    trace.compute(600, "aten::_softmax", "softmax_warp_forward", **inputs(SCORES, [], []))
    trace.compute(400, "aten::bmm", **inputs(SCORES, heads))


def test_a_chain_saves_the_traffic_between_its_operators(tmp_path):
    (finding,) = report_on_h100(chain, tmp_path).findings
    # Five passes become one.
    assert finding.id == "UnfusedOperators"
    assert finding.step_share == pytest.approx(8 * PASS_US / (PRODUCT_US + 10 * PASS_US), abs=0.005)


def test_operators_with_nothing_to_fuse_with_are_no_finding(tmp_path):
    def apart(trace):
        for name in ("pow", "neg", "exp"):
            trace.compute(10, "custom::other", "other")
            elementwise(trace, name)

    def casts(trace):
        for _ in range(5):
            elementwise(trace, "copy_", 2)

    assert ids(report_on_h100(apart, tmp_path)) == ids(report_on_h100(casts, tmp_path)) == []


def test_attention_in_parts_is_found_once(tmp_path):
    (finding,) = report_on_h100(attention, tmp_path).findings
    fused_us = 4 * 64 * 2048 * 2048 * 64 / 989e6 / 0.3
    assert (finding.id, finding.step_share) == ("UnfusedAttention", pytest.approx(1 - fused_us / 1800, abs=0.005))


@pytest.mark.parametrize("model", [chain, attention])
@pytest.mark.parametrize("marked", [True, False], ids=["a region", "only Inductor's kernels"])
def test_a_compiled_model_is_not_told_to_fuse(tmp_path, model, marked):
    def step(trace):
        with trace.span("Torch-Compiled Region: 0/0") if marked else nullcontext():
            model(trace)
            name, values = "triton_poi_fused_add_embedding_0", ["", "", "4096"]
            trace.compute(5, name, name, **inputs([50_000, 512], [8, 512], [], values=values))

    report = report_on_h100(step, tmp_path)
    assert ids(report) == []
    assert by_name(report.workers[0].operators)["triton_poi_fused_add_embedding_0"].bytes == 4 * 2 * 4096 * 2


def misaligned(trace, cured):
    trace.compute(900 if cured else 6000, **inputs([8192, 768], [768, 50304 if cured else 50257]))


def strided(trace, cured):
    strides = [[8192, 1], [8192, 1] if cured else [1, 8192]]
    trace.compute(100 if cured else 900, "aten::copy_", ELEMENTWISE, **inputs(WIDE, WIDE, strides=strides))


def layout(trace, cured):
    values = ["", "", "", "[1, 1]", "[0, 0]", "[1, 1]", "False", "[0, 0]", "1"]
    with trace.span("aten::_convolution", **inputs([256, 256, 56, 56], [64, 256, 1, 1], *[[]] * 7, values=values)):
        if not cured:
            trace.compute(600, "aten::cudnn_convolution", "void cudnn::ops::nchwToNhwcKernel<half>()")
        trace.compute(200, "aten::cudnn_convolution")


@pytest.mark.parametrize(("fault", "words"), [(misaligned, "50,257"), (strided, "strides"), (layout, "NHWC")])
def test_a_slow_operator_is_found_with_its_cause_and_its_cure_is_not(tmp_path, fault, words):
    (finding,) = report_on_h100(lambda trace: fault(trace, False), tmp_path).findings
    assert finding.id == "SlowOperator" and words in finding.evidence and finding.step_share > 0.5
    assert ids(report_on_h100(lambda trace: fault(trace, True), tmp_path)) == []


def test_a_real_chain_on_this_cpu_is_found(tmp_path):
    values = torch.rand(1 << 21)
    record(lambda: ((values * 2 + 1).abs() * 3 - values).neg(), tmp_path / "trace.json")
    assert ids(report_of(tmp_path / "trace.json"))[0] == "UnfusedOperators"


def test_measured_peaks_give_this_cpu_a_roofline(tmp_path):
    peaks = Peaks.model_validate(vars(measure_peaks(torch.device("cpu"))))
    layer, batch = torch.nn.Linear(1, 4096), torch.rand(2048, 1)
    record(lambda: layer(batch), tmp_path / "trace.json")
    run = Environment(device="CPU", gpus=0, torch_version="2", threads=1, peaks=peaks)
    roofline = report_of(tmp_path / "trace.json", environment=run).workers[0].roofline
    assert (roofline.peaks_source, roofline.peaks.float32_tflops) == ("measured", peaks.float32_tflops)
    assert 0 < roofline.flops_utilisation < 1 and torch.get_float32_matmul_precision() == "highest"
