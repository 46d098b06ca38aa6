"""One process's steps, sorted into usual and slow ones."""

import math

import numpy as np
from numpy.typing import NDArray

from modelprofile.api.watch import OtherOptimizer, Series

from ..node_output import NodeOutput, Recording
from ..recorder.contract import MOST_STEPS, Phase, StepRow

Rows = NDArray[np.void]
Floats = NDArray[np.float64]
ROW = np.dtype([(name, np.float64) for name in StepRow._fields])
_POINTS = 400
# A step is slow when it is this much longer than most, and far outside their spread.
_SLOW_FACTOR, _SLOW_DEVIATIONS = 1.5, 8
# Steps in which other optimizers take part are a kind of their own, if they are this common.
_COMMON_SHARE = 0.04
_SLOWER_AFTER_TRACING = 1.05


def read_rows(output: NodeOutput, recording: Recording) -> Rows:
    path = output.scratch.step_log(recording.worker)
    count = min(path.stat().st_size // ROW.itemsize, MOST_STEPS) if output.is_own(path) else 0
    rows = np.fromfile(path, ROW, count) if count else np.empty(0, ROW)
    rows = rows[rows["ended_at"] != 0]  # The room for steps that never came.
    is_valid = np.ones(len(rows), bool)
    for name in StepRow._fields:
        is_valid &= (rows[name] >= 0) & (rows[name] < 1e12) | (np.isnan(rows[name]) & name.endswith("_mib"))
    if not is_valid.all():
        recording.notes.append(f"{np.count_nonzero(~is_valid)} of {recording.worker}'s steps are not valid.")
    if len(rows) == MOST_STEPS:
        recording.notes.append(f"Only the first {MOST_STEPS:,} steps were timed.")
    valid: Rows = rows[is_valid]
    return valid


class Steps:
    def __init__(self, rows: Rows, on_gpu: bool) -> None:
        is_warm = rows["phase"] != Phase.WARM_UP
        # The warm-up's timings serve only for a script that ends during it. The first step of all has no row.
        self.warmup_steps = 1 + int(np.count_nonzero(~is_warm)) if is_warm.any() else 1
        self.rows = rows = rows[is_warm] if is_warm.any() else rows
        self.ended_at: Floats = rows["ended_at"]
        self.began_at = np.append(self.ended_at[0] - rows["seconds"][0], self.ended_at[:-1])
        self.compiling = np.minimum(rows["compiling_seconds"], rows["seconds"])
        self.seconds: Floats = rows["seconds"] - self.compiling
        self.is_traced = rows["phase"] == Phase.TRACED
        self.expected, self.is_slow = self._find_slow_steps()
        self.excess = np.where(self.is_slow, self.seconds - self.expected, 0)
        self.is_timed = ~self.is_traced
        """The steps that latency goes by."""
        before, after = (self.seconds[rows["phase"] == phase] for phase in (Phase.TIMED, Phase.AFTER_TRACING))
        # CUPTI can stay attached after a trace, and slow each launch.
        if on_gpu and len(before) and len(after) and np.median(after) > _SLOWER_AFTER_TRACING * np.median(before):
            self.is_timed = rows["phase"] == Phase.TIMED

    def __len__(self) -> int:
        return len(self.rows)

    def typical(self, column: str) -> int:
        return int(np.median(self.rows[column]))

    def step_at(self, times: Floats) -> NDArray[np.intp]:
        """-1 outside the steps."""
        found = np.searchsorted(self.ended_at, times)
        return np.where((times >= self.began_at[0]) & (found < len(self)), found, -1)

    def other_optimizers(self, names: list[str]) -> list[OtherOptimizer]:
        bits, found = self.rows["other_optimizers"].astype(np.int64), []
        for bit, name in enumerate(names[:32]):
            if len(own := np.flatnonzero(bits >> bit & 1)):
                every = (own[-1] - own[0]) / (len(own) - 1) if len(own) > 1 else len(self)
                step_ms = 1000 * float(np.median(self.seconds[own]))
                found.append(OtherOptimizer(name=name, every_steps=every, step_ms=step_ms))
        return found

    def series(self) -> Series:
        numbers = np.flatnonzero(~self.is_traced)
        groups = np.array_split(numbers, min(_POINTS, len(numbers)))
        times = [1000 * self.rows["seconds"][group] for group in groups]

        def highest(column: str) -> list[float | None]:
            values = (float(np.fmax.reduce(self.rows[column][group])) for group in groups)
            return [None if math.isnan(value) else round(value, 1) for value in values]

        return Series(
            step=[self.warmup_steps + 1 + int(group[0]) for group in groups],
            median_ms=[float(f"{np.median(each):.4g}") for each in times],
            longest_ms=[float(f"{each.max():.4g}") for each in times],
            host_mi_b=highest("host_mib"),
            gpu_mi_b=highest("gpu_mib"),
        )

    def _find_slow_steps(self) -> tuple[Floats, NDArray[np.bool_]]:
        mixes, mix, counts = np.unique(self.rows["other_optimizers"], return_inverse=True, return_counts=True)
        mix = np.where(counts[mix] >= max(3, _COMMON_SHARE * len(self)), mix, counts.argmax())
        kinds = mix + len(mixes) * self.is_traced
        expected, is_slow = np.zeros(len(self)), np.zeros(len(self), bool)
        for kind in np.unique(kinds):
            own = self.seconds[kinds == kind]
            # From the quicker half, since as many as every second step may stall.
            low, centre = np.percentile(own, [15, 45], method="lower")
            slow = own > max(_SLOW_FACTOR * centre, centre + _SLOW_DEVIATIONS * (centre - low))
            expected[kinds == kind], is_slow[kinds == kind] = own[~slow].mean(), slow
        return expected, is_slow
