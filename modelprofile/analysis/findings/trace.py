"""Findings about the trace itself, which put its figures in doubt."""

from ...api.report import Finding
from ..wording import counted
from .case import Case


def kernels_missing(case: Case) -> Finding | None:
    symptoms = case.symptoms
    # A file that was cut short has lost its kernels with its end, which says nothing about the recording.
    if not symptoms.missing_kernels or case.worker.cut_short:
        return None
    fix = (
        "Check that the model runs on the GPU and that the profiler's activities include it, and look for a CUPTI "
        "error in the log. Stop other profilers, use a driver at least as new as torch's CUDA, or record fewer steps."
    )
    if symptoms.unknown_events and case.worker.gpu_busy_us is None:
        fix = "Use the device maker's profiler for its side. The host's figures here still hold."
    evidence = f"{symptoms.missing_kernels}, so GPU time is understated and no rate is given."
    return Finding(id="KernelsMissing", confidence="High", evidence=evidence, fix=fix)


def trace_damaged(case: Case) -> Finding | None:
    damage = case.symptoms.damage
    if not damage:
        return None
    incomplete = damage.cut_short or damage.lost
    return Finding(
        id="TraceDamaged",
        confidence="High",
        evidence=f"The trace {'was cut short' if damage.cut_short else 'is not valid JSON'}: "
        f"{counted(damage.repaired, 'part')} repaired and {damage.lost} lost. "
        + ("The figures cover only what was saved." if incomplete else "No event is missing."),
        fix="Record it again, and let the export finish on a disk with room."
        if incomplete
        else "Keep quotes, backslashes and bytes that are not UTF-8 out of record_function labels.",
    )
