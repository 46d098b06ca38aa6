"""Findings about the trace itself, which put its figures in doubt."""

from ...api.report import Finding
from ..wording import counted
from .case import Case


def kernels_missing(case: Case) -> Finding | None:
    environment, symptoms = case.report.environment, case.symptoms
    if case.kernels_missing:
        evidence = f"{symptoms.launches_without_kernel} of {symptoms.launches} launches have no kernel in the trace"
    elif environment and environment.gpus and not case.worker.kernels:
        evidence = "The run had a GPU, but the trace has no kernel"
    else:
        return None
    return Finding(
        id="KernelsMissing",
        confidence="High",
        evidence=f"{evidence}, so GPU time is understated.",
        fix="Check that the model runs on the GPU, and look for a CUPTI error in the log. Stop other profilers, "
        "use a driver at least as new as torch's CUDA, or record fewer steps.",
    )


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
