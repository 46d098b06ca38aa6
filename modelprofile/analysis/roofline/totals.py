"""The roofline's figures for groups of operators, and for the steps as a whole."""

from typing import Any

import numpy as np

from ...api.peaks import PRECISIONS, Peaks
from ...api.report import Roofline
from .. import names
from ..linking import LinkedTrace
from ..nesting import NONE, distinct, pick, sum_by
from ..reading.columns import Floats, Ints
from ..self_times import SelfTimes
from .calls import BOUNDS, ModelledCalls

_MOST_UNCOUNTED = 0.1
"""With more of the compute time in what may be products, FLOPs utilisation would be understated."""
_LEAST_MODELLED = 0.5


def roofline_columns(calls: ModelledCalls, group: Ints, groups: int, top: Ints) -> dict[str, list[Any]]:
    """Fields of an Operator for the `top` groups; `group` has each operator's."""
    of_call = group[calls.holder]

    def total(values: Floats) -> Floats:
        return sum_by(of_call, values, groups)[top]

    time, flops, size = total(calls.time), total(calls.each("flops")), total(calls.each("bytes"))
    by_bound = np.array([total(calls.time * (calls.bound == index)) for index in range(len(BOUNDS))])
    bounded = by_bound.sum(axis=0)
    with np.errstate(all="ignore"):
        columns = {
            "flops": np.where(time > 0, flops, np.nan),
            "bytes": np.where(time > 0, size, np.nan),
            "modelled_us": np.where(time > 0, time / 1000, np.nan),
            "tflops": np.where(total(calls.time * calls.is_matrix) > 0, _rounded(flops / time / 1000), np.nan),
            "gb_per_second": _rounded(size / time),
            "roof_share": _rounded(total(np.nan_to_num(calls.floor)) / bounded),
        }
    bound = np.where(bounded > 0, by_bound.argmax(axis=0), NONE)
    figures = {name: np.where(np.isfinite(values), values, np.array(None)).tolist() for name, values in columns.items()}
    return figures | {"bound": [(*BOUNDS, None)[index] for index in bound.tolist()]}


def summarise_roofline(
    linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls, peaks: Peaks | None, source: str | None, elapsed: float
) -> Roofline | None:
    """`elapsed` is the steps' nanoseconds, untraced where that is known."""
    if not len(calls.row):
        return None
    compute, uncounted = _unmodelled_time(linked, own, calls)
    compute += calls.time.sum()
    has_floor = ~np.isnan(calls.floor)
    has_peak = calls.is_matrix & ~np.isnan(calls.compute_floor)
    uncounted += calls.time[calls.is_matrix & ~has_peak].sum()
    devices = len(distinct(linked.gpu.track[linked.gpu_counted])[0]) or 1
    roofline = Roofline(
        modelled_share=calls.time.sum() / compute,
        matrix_flops=calls.each("flops")[calls.is_matrix].sum(),
        bytes=calls.each("bytes").sum(),
        peaks=peaks and _only(peaks, calls.precisions or {"float32"}),
        peaks_source=source,
    )
    utilisation = float(calls.compute_floor[has_peak].sum() / devices / max(elapsed, 1))
    if utilisation > 1:
        roofline.exceeds_peaks = True
        return roofline
    if calls.time[has_floor].sum() >= _LEAST_MODELLED * compute:
        roofline.floor_us = float(min(calls.floor[has_floor].sum() / devices, elapsed) / 1000)
    if has_peak.any() and uncounted <= _MOST_UNCOUNTED * compute:
        roofline.flops_utilisation = utilisation
    return roofline


def _only(peaks: Peaks, precisions: set[str]) -> Peaks:
    return peaks.model_copy(update={f"{name}_tflops": None for name in PRECISIONS if name not in precisions})


def _unmodelled_time(linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls) -> tuple[float, float]:
    """Compute time outside the modelled calls, and how much of it may be matrix products."""
    if linked.on_gpu:
        rest = linked.gpu_counted & linked.is_kernel & ~linked.is_collective
        rest &= pick(calls.call_of_operator, linked.gpu_owner) == NONE
        time, may_multiply = linked.gpu.duration * rest, linked.trace.named(linked.gpu, names.kernel_may_multiply)
        return float(time.sum()), float(time[may_multiply].sum())
    rest = linked.counted & linked.is_computation & (calls.call_of_operator == NONE)
    may_multiply = linked.trace.named(linked.operators.spans, names.may_multiply)
    return float(own.cpu[rest].sum()), float(own.cpu[rest & may_multiply].sum())


def _rounded(values: Floats) -> Floats:
    """To four significant digits."""
    scale = 10 ** (3 - np.floor(np.log10(np.where(values > 0, values, 1))))
    rounded: Floats = np.round(values * scale) / scale
    return rounded
