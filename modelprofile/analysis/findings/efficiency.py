"""Findings about busy time that is far above the hardware's floor."""

from ...api.report import Finding
from ...api.text import shorten
from ..roofline.savings import Saving
from ..wording import counted, duration
from .case import WORTH_FIXING, Case

# On a CPU, caches already keep much of what fusion would, and estimates are rougher.
_WORTH_FIXING_ON_CPU = 3 * WORTH_FIXING
_CAUSES = {
    "Misaligned": (
        " Its size {size:,} is not a multiple of 16 bytes, which rules out the fastest kernels.",
        "Pad that dimension, such as a vocabulary, a sequence length or channels, to a multiple of 8, or better 64.",
    ),
    "Strided": (
        " It reads or writes a tensor across its strides, as after a transpose or permute.",
        "Make the tensor in the layout in which it is used, so that it is transposed once or not at all.",
    ),
    "Layout": (
        " Much of that time goes into converting its tensors between NCHW and NHWC.",
        "Convert the model and its inputs once: .to(memory_format=torch.channels_last).",
    ),
    None: (
        "",
        'Try other sizes or a newer torch, or let torch.compile(model, mode="max-autotune") choose its kernel.',
    ),
}


def unfused_operators(case: Case) -> Finding | None:
    if not (saving := _if_worthwhile(case, case.symptoms.savings.fusion)):
        return None
    return _estimated(
        case,
        "UnfusedOperators",
        saving,
        f"Chains of element-wise operators, copies and norms take {case.per_step(saving.time_us)}: "
        f"{counted(saving.calls / case.step_count, 'call')}, above all {', '.join(saving.operators)}, that pass "
        "their results on through memory. Fused, they would take",
        "Compile the model, or its repeated block, with torch.compile; or use fused norms and activations, and give "
        "the optimizer fused=True.",
    )


def unfused_attention(case: Case) -> Finding | None:
    if not (saving := _if_worthwhile(case, case.symptoms.savings.attention)):
        return None
    return _estimated(
        case,
        "UnfusedAttention",
        saving,
        f"Attention runs as separate products and a softmax, which write all scores ({saving.shapes}) to memory, "
        f"for {case.per_step(saving.time_us)}. One fused kernel would take",
        'Call torch.nn.functional.scaled_dot_product_attention; in transformers, set attn_implementation="sdpa". '
        "If you do, see with torch.nn.attention.sdpa_kernel why no fused kernel accepts its arguments.",
    )


def slow_operator(case: Case) -> Finding | None:
    slow = case.symptoms.savings.slow
    if not slow or not (saving := _if_worthwhile(case, slow.saving)):
        return None
    cause, fix = _CAUSES[slow.cause]
    return _estimated(
        case,
        "SlowOperator",
        saving,
        f"{shorten(saving.operators[0], 80)} on {shorten(saving.shapes, 120)} reaches {slow.roof_share:.0%} of its "
        f"{slow.bound.lower()} roof, and takes {case.per_step(saving.time_us)}.{cause.format(size=slow.misaligned)} "
        "At a usual share of its roof it would take",
        fix,
    )


def _if_worthwhile(case: Case, saving: Saving | None) -> Saving | None:
    least = _WORTH_FIXING_ON_CPU if case.worker.gpu_busy_us is None else WORTH_FIXING
    return saving if saving and _share(case, saving) >= least else None


def _share(case: Case, saving: Saving) -> float:
    """Tracing slows a CPU's operators too, so there the saving is a share of the traced step."""
    if case.worker.gpu_busy_us is None:
        return min(1.0, saving.saved_us / (case.worker.elapsed_us or 1))
    return case.share(saving.saved_us)


def _estimated(case: Case, name: str, saving: Saving, evidence: str, fix: str) -> Finding:
    after, saved = (duration(time / case.step_count) for time in (saving.time_us - saving.saved_us, saving.saved_us))
    finding = case.finding(name, saving.saved_us, f"{evidence} about {after}, which saves {saved}.", fix)
    finding.step_share = _share(case, saving)
    # The saving comes from a model of the operators, not from a measurement of the cure.
    finding.confidence = "Low" if finding.confidence == "Low" else "Medium"
    return finding
