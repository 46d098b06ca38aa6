"""The saving that each of the roofline's findings predicts on this CPU, beside what its fix then saves."""

import statistics
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import torch
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile, schedule

from modelprofile.analysis.analyze import analyze
from modelprofile.api.peaks import Peaks
from modelprofile.api.report import Report
from profiler_runner.recorder.peaks import measure_peaks

from .processes import seconds_to
from .results import show

Step = Callable[[], object]
_ROUNDS = 15


def _gated_block() -> tuple[Step, Step]:
    tokens, weight, scale = torch.randn(8192, 512), torch.randn(64, 512), torch.rand(512)

    def block() -> torch.Tensor:
        normed = tokens * torch.rsqrt(tokens.pow(2).mean(-1, keepdim=True) + 1e-6) * scale
        return functional.linear(functional.relu(normed) * normed + tokens, weight)

    return block, torch.compile(block)


def _attention() -> tuple[Step, Step]:
    query, key, value = torch.randn(3, 1, 4, 2048, 64)
    return (
        lambda: (query @ key.mT / 8).softmax(-1) @ value,
        lambda: functional.scaled_dot_product_attention(query, key, value),
    )


def _transposed_sum() -> tuple[Step, Step]:
    total, part = torch.randn(2, 4096, 4096)
    return lambda: total.add_(part.T), lambda: total.add_(part)


_CASES = {"UnfusedOperators": _gated_block, "UnfusedAttention": _attention, "SlowOperator": _transposed_sum}


def _predicted(finding: str, step: Step, peaks: Peaks) -> float:
    report = Report(name=finding, created_at=datetime.now(UTC), given_peaks=peaks)
    with profile(
        activities=[ProfilerActivity.CPU], schedule=schedule(wait=0, warmup=2, active=5, repeat=1), record_shapes=True
    ) as profiler:
        for _ in range(7):
            step()
            profiler.step()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        analyze([Path(folder, "trace.json")], report)
    return next((each.step_share or 0 for each in report.findings if each.id == finding), 0)


def main() -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    show("Measuring this CPU's peaks", seconds_to(measure_peaks, torch.device("cpu")), "s", at_most=1)
    peaks = Peaks.model_validate(vars(measure_peaks(torch.device("cpu"))))
    for finding, make in _CASES.items():
        fault, cure = make()
        cure()
        predicted = 100 * _predicted(finding, fault, peaks)
        measured = 100 * (1 - statistics.median(seconds_to(cure) / seconds_to(fault) for _ in range(_ROUNDS)))
        what = f"{finding}: predicts {predicted:.0f}%, and the fix saves {measured:.0f}%; off by"
        show(what, abs(predicted - measured), "points", at_most=20)
    torch.set_num_threads(threads)
