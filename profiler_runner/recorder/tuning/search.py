"""Chooses what to try next. Each change is tried on top of the best so far, since gains depend on each other."""

import contextlib
import time
from dataclasses import dataclass

from ..contract import Applied, Apply, AskOptions, Budget, Candidate, Options, Plan, Trace, Traced, TuningResult
from ..log import Log
from ..scratch import Scratch, save
from ..speedup import speedup
from .turns import TrialFailed, TrialProcess, Turns, take_turns

ORIGINAL = "original"
# Two processes of one setting differ by about this much, which the interval of one pair cannot show.
_SMALLEST_GAIN = 1.03
_BATCH_FACTORS = (2, 4, 8, 16)
# A GPU that mostly waits gains from fewer launches, and a busy one from cheaper arithmetic. Compiling is slow.
_ORDER_WHEN_LAUNCH_BOUND = ("launch", "precision", "layout", "cudnn", "compiler")
_ORDER_OTHERWISE = ("precision", "layout", "cudnn", "threads", "launch", "compiler")
_LAUNCH_BOUND_BELOW = 0.7
# One candidate that hangs must leave time for the others.
_SHARE_FOR_ONE_TRIAL = 0.5
_MOST_CONFIRMATIONS = 4


@dataclass
class Setting:
    changes: tuple[str, ...]
    result: Candidate
    slowest_ms: float | None = None
    """What a limit on p99 is held against where there were too few calls for one."""

    @property
    def is_sound(self) -> bool:
        return bool(self.result.outputs_match) and self.result.speedup is not None

    def beats(self, other: "Setting") -> bool:
        """By more than the noise."""
        interval = self.result.speedup_interval
        return self.is_sound and bool(interval and interval[0] > (other.result.speedup or 0) * _SMALLEST_GAIN)


class Search:
    def __init__(self, scratch: Scratch, plan: Plan, gpu_busy_share: float | None, log: Log, deadline: float) -> None:
        self._scratch, self._plan, self._log, self._deadline = scratch, plan, log, deadline
        self._is_launch_bound = (gpu_busy_share or 1) < _LAUNCH_BOUND_BELOW
        self._longest_trial = (deadline - time.monotonic()) * _SHARE_FOR_ONE_TRIAL
        self._tried: dict[tuple[tuple[str, ...], int], Setting] = {}
        self._not_tried: list[str] = []
        self._durations: dict[tuple[str, ...], float] = {}
        self._groups: dict[str, str] = {}
        self._confirmed: list[Setting] = []

    def run(self) -> None:
        with contextlib.closing(TrialProcess(self._plan, self._log)) as self._original_process:
            try:
                self._search()
            except TrialFailed as failure:
                self._not_tried.append(f"anything further, because of the original: {failure}")
        self._save()

    def _search(self) -> None:
        began, process = time.monotonic(), self._original_process
        options = process.ask(AskOptions(), Options, self._deadline)
        self._groups, size = options.groups, options.batch_size
        original = Candidate(ORIGINAL, size, "The model as it was given.")
        self._original = self._leader = self._tried[(), size] = Setting((), original)
        self._describe(original, process.ask(Apply([], size), Applied, self._deadline))
        take_turns([(process, turns := Turns(size), self._deadline)])
        turns.describe(original)
        self._original.slowest_ms = turns.slowest_ms
        original.speedup, original.speedup_interval = 1.0, (1.0, 1.0)
        self._durations[()] = time.monotonic() - began

        self._combine_changes(size)
        sizes = self._plan.tuning.batch_sizes or [size * factor for factor in _BATCH_FACTORS]
        if not options.can_vary_batch:
            sizes, self._not_tried = [], [*self._not_tried, "other batch sizes: mark the batch dimension with -1"]
        for other_size in sorted(set(sizes) - {size}):
            self._try(self._leader.changes, other_size)
        self._choose_and_confirm()

    def _combine_changes(self, batch_size: int) -> None:
        order = _ORDER_WHEN_LAUNCH_BOUND if self._is_launch_bound else _ORDER_OTHERWISE
        names = sorted(self._groups, key=lambda name: order.index(self._groups[name]))
        for name in names:
            others = [change for change in self._leader.changes if self._groups[change] != self._groups[name]]
            setting = self._try((*others, name), batch_size)
            if others and setting and not setting.is_sound:
                setting = self._try((name,), batch_size)
            self._lead_if_faster(setting)
        # A change that lost early gets another chance beside later winners, unless that means compiling again.
        if any(change.startswith("compile") for change in self._leader.changes):
            return
        for name in names:
            if self._groups[name] not in ("compiler", *map(self._groups.get, self._leader.changes)):
                self._lead_if_faster(self._try((*self._leader.changes, name), batch_size))

    def _lead_if_faster(self, setting: Setting | None) -> None:
        if setting and setting.beats(self._leader):
            self._leader = setting

    def _try(self, changes: tuple[str, ...], batch_size: int) -> Setting | None:
        changes = tuple(name for name in self._groups if name in changes)
        if (changes, batch_size) in self._tried:
            return self._tried[changes, batch_size]
        name = " + ".join(changes) or ORIGINAL
        name += f" at batch {batch_size}" if batch_size != self._original.result.batch_size else ""
        # Enough is kept back to confirm the winner.
        available = self._deadline - time.monotonic() - 1.5 * self._durations[self._leader.changes]
        if available < self._durations.get(changes, self._durations[()]):
            if name not in self._not_tried:
                self._not_tried.append(name)
            return None
        setting = self._tried[changes, batch_size] = Setting(changes, Candidate(name, batch_size))
        began = time.monotonic()
        self._measure(setting, began + min(available, self._longest_trial))
        self._durations[changes] = time.monotonic() - began
        self._save()
        return setting

    def _measure(self, setting: Setting, deadline: float, *, trace: bool = False) -> None:
        result, goal = setting.result, self._plan.tuning.goal
        old, new = Turns(self._original.result.batch_size), Turns(result.batch_size)
        with contextlib.closing(TrialProcess(self._plan, self._log)) as process:
            try:
                self._describe(result, process.ask(Apply(list(setting.changes), result.batch_size), Applied, deadline))
                take_turns([(self._original_process, old, self._deadline), (process, new, deadline)])
                result.speedup, result.speedup_interval = speedup(old.costs(goal), new.costs(goal))
                new.describe(result)
                setting.slowest_ms = new.slowest_ms
                result.verdict = self._verdict(setting)
                if trace:
                    with contextlib.suppress(TrialFailed):
                        process.ask(Trace(), Traced, deadline)
            except TrialFailed as failure:
                if failure.process is self._original_process:
                    del self._tried[setting.changes, result.batch_size]
                    raise
                result.speedup, result.verdict = None, str(failure)
        gain = f"{result.speedup:.2f}x. " if result.speedup else ""
        self._log.say(f"Tuning: {result.name}: {gain}{result.verdict}")

    def _describe(self, result: Candidate, applied: Applied) -> None:
        result.code, result.output_error = applied.code, applied.output_error
        result.outputs_match = applied.output_error is not None and applied.output_error <= self._plan.tuning.tolerance
        result.peak_memory_mi_b = applied.peak_memory_mib

    def _verdict(self, setting: Setting) -> str:
        if not setting.result.outputs_match:
            return "Changes the outputs."
        if not self._fits_budget(setting):
            return "Outside the budget."
        if setting.beats(self._original):
            return "Faster."
        interval = setting.result.speedup_interval
        return "Slower." if interval and interval[1] * _SMALLEST_GAIN < 1 else "No gain beyond the noise."

    def _fits_budget(self, setting: Setting) -> bool:
        budget, result = self._plan.budget or Budget(), setting.result
        in_order = (
            (budget.min_throughput, result.throughput),
            (result.latency_p50_ms, budget.max_latency_p50_ms),
            (result.latency_p99_ms or setting.slowest_ms, budget.max_latency_p99_ms),
            (result.peak_memory_mi_b, budget.max_memory_mi_b),
        )
        return all(lower is None or higher is None or lower <= higher for lower, higher in in_order)

    def _choose(self) -> Setting | None:
        """Earlier settings are simpler, so a later one has to win by more than the noise."""
        best = None
        for setting in self._tried.values():
            if setting.is_sound and self._fits_budget(setting) and (best is None or setting.beats(best)):
                best = setting
        return best

    def _choose_and_confirm(self) -> None:
        """The best of many measurements is likely a lucky one, so the winner is measured again in a new process."""
        confirmed = self._confirmed
        while (best := self._choose()) and best not in confirmed[-1:]:
            for trace in self._scratch.tuned.glob("*"):
                trace.unlink()
            if best is self._original:
                return
            if (
                len(confirmed) == _MOST_CONFIRMATIONS
                or self._deadline - time.monotonic() < self._durations[best.changes]
            ):
                self._not_tried.append(f"a second measurement, and a trace, of {best.result.name}")
                return
            self._measure(best, self._deadline, trace=True)
            confirmed.append(best)

    def _save(self) -> None:
        best = self._choose()
        result = TuningResult(
            goal=self._plan.tuning.goal,
            tolerance=self._plan.tuning.tolerance,
            candidates=[setting.result for setting in self._tried.values()],
            best=best.result if best else None,
            confirmed=best in self._confirmed,
            not_tried=self._not_tried,
        )
        save(self._scratch.tuning, result)
