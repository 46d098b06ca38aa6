"""Chooses what to try next. Each change is tried on top of the best so far, since gains depend on each other."""

import contextlib
import time
from dataclasses import dataclass, field

from ..log import Log
from ..scratch import Json, Plan, Recording, Scratch, save
from .contest import Contestant, TrialFailed, Turns, speedup, take_turns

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
_LIMITS = {"maxLatencyP50Ms": "latencyP50Ms", "maxLatencyP99Ms": "latencyP99Ms", "maxMemoryMiB": "peakMemoryMiB"}


@dataclass
class Candidate:
    changes: tuple[str, ...]
    batch_size: int
    row: Json = field(default_factory=dict)

    @property
    def is_sound(self) -> bool:
        return bool(self.row.get("outputsMatch")) and "speedup" in self.row

    def beats(self, other: "Candidate") -> bool:
        """By more than the noise."""
        return self.is_sound and bool(self.row["speedupInterval"][0] > other.row["speedup"] * _SMALLEST_GAIN)


class Search:
    def __init__(self, scratch: Scratch, plan: Plan, recording: Recording, log: Log, deadline: float) -> None:
        self._scratch, self._plan, self._log, self._deadline = scratch, plan, log, deadline
        self._is_launch_bound = (recording.gpu_busy_share or 1) < _LAUNCH_BOUND_BELOW
        self._longest_trial = (deadline - time.monotonic()) * _SHARE_FOR_ONE_TRIAL
        self._tried: dict[tuple[tuple[str, ...], int], Candidate] = {}
        self._not_tried: list[str] = []
        self._durations: dict[tuple[str, ...], float] = {}
        self._groups: dict[str, str] = {}
        self._best: Candidate | None = None
        self._confirmed: list[Candidate] = []

    def run(self) -> None:
        with contextlib.closing(Contestant(self._plan, self._log)) as self._reference:
            try:
                self._search()
            except TrialFailed as failure:
                self._not_tried.append(f"anything further, because of the original: {failure}")
        self._save()

    def _search(self) -> None:
        began = time.monotonic()
        options = self._reference.ask("options", self._deadline)
        self._groups, size = dict(options["changes"]), options["batchSize"]
        self._original = original = self._tried[(), size] = Candidate((), size, {"name": ORIGINAL, "batchSize": size})
        original.row["verdict"] = "The model as it was given."
        self._describe(original, self._reference.ask("apply", self._deadline, names=[], batch_size=size))
        take_turns([(self._reference, turns := Turns(size), self._deadline)])
        original.row |= turns.figures() | {"speedup": 1.0, "speedupInterval": [1.0, 1.0]}
        self._durations[()], self._best = time.monotonic() - began, original

        leader = self._combine_changes(original)
        sizes = self._plan.tuning["batchSizes"] or [size * factor for factor in _BATCH_FACTORS]
        if not options["canVary"]:
            sizes, self._not_tried = [], [*self._not_tried, "other batch sizes: mark the batch dimension with -1"]
        for other_size in sorted(set(sizes) - {size}):
            self._try(leader.changes, other_size)
        self._choose_and_confirm()

    def _combine_changes(self, leader: Candidate) -> Candidate:
        order = _ORDER_WHEN_LAUNCH_BOUND if self._is_launch_bound else _ORDER_OTHERWISE
        names = sorted(self._groups, key=lambda name: order.index(self._groups[name]))
        # A second pass gives a change that lost early another chance beside later winners.
        for first_pass in (True, False):
            for name in names:
                group = self._groups[name]
                others = [change for change in leader.changes if self._groups[change] != group]
                if not first_pass and (
                    group == "compiler" or len(others) < len(leader.changes) or "compile" in str(others)
                ):
                    continue
                candidate = self._try((*others, name), leader.batch_size)
                if first_pass and others and candidate and not candidate.is_sound:
                    candidate = self._try((name,), leader.batch_size)
                if candidate and candidate.beats(leader):
                    leader = self._best = candidate
        return leader

    def _try(self, changes: tuple[str, ...], batch_size: int) -> Candidate | None:
        changes = tuple(name for name in self._groups if name in changes)
        if (changes, batch_size) in self._tried:
            return self._tried[changes, batch_size]
        name = " + ".join(changes) or ORIGINAL
        name += f" at batch {batch_size}" if batch_size != self._original.batch_size else ""
        # Enough is kept back to confirm the winner.
        reserve = 1.5 * self._durations[self._best.changes if self._best else ()]
        available = self._deadline - time.monotonic() - reserve
        if available < self._durations.get(changes, self._durations[()]):
            self._not_tried += [name] * (name not in self._not_tried)
            return None
        candidate = self._tried[changes, batch_size] = Candidate(
            changes, batch_size, {"name": name, "batchSize": batch_size}
        )
        began = time.monotonic()
        self._measure(candidate, began + min(available, self._longest_trial))
        self._durations[changes] = time.monotonic() - began
        self._save()
        return candidate

    def _measure(self, candidate: Candidate, deadline: float, *, trace: bool = False) -> None:
        row, goal = candidate.row, self._plan.tuning["goal"]
        old, new = Turns(self._original.batch_size), Turns(candidate.batch_size)
        with contextlib.closing(Contestant(self._plan, self._log)) as contestant:
            try:
                self._describe(
                    candidate,
                    contestant.ask("apply", deadline, names=candidate.changes, batch_size=candidate.batch_size),
                )
                take_turns([(self._reference, old, self._deadline), (contestant, new, deadline)])
                row["speedup"], row["speedupInterval"] = speedup(old.costs(goal), new.costs(goal))
                row |= new.figures()
                row["verdict"] = self._verdict(candidate)
                if trace:
                    with contextlib.suppress(TrialFailed):
                        contestant.ask("trace", deadline)
            except TrialFailed as failure:
                if failure.contestant is self._reference:
                    del self._tried[candidate.changes, candidate.batch_size]
                    raise
                row.pop("speedup", None)
                row["verdict"] = str(failure)
        gain = f"{row['speedup']:.2f}x. " if "speedup" in row else ""
        self._log.say(f"Tuning: {row['name']}: {gain}{row['verdict']}")

    def _describe(self, candidate: Candidate, applied: Json) -> None:
        matches = applied["error"] is not None and applied["error"] <= self._plan.tuning["tolerance"]
        candidate.row |= {
            "code": applied["code"],
            "outputError": applied["error"],
            "outputsMatch": matches,
            "peakMemoryMiB": applied["memory"],
        }

    def _verdict(self, candidate: Candidate) -> str:
        if not candidate.row["outputsMatch"]:
            return "Changes the outputs."
        if not self._fits_budget(candidate):
            return "Outside the budget."
        if candidate.beats(self._original):
            return "Faster."
        return "Slower." if candidate.row["speedupInterval"][1] * _SMALLEST_GAIN < 1 else "No gain beyond the noise."

    def _fits_budget(self, candidate: Candidate) -> bool:
        budget, row = self._plan.budget, candidate.row
        fast_enough: bool = row["throughput"] >= budget.get("minThroughput", 0)
        return fast_enough and all(row[figure] <= budget[limit] for limit, figure in _LIMITS.items() if limit in budget)

    def _choose(self) -> Candidate | None:
        """Earlier candidates are simpler, so a later one has to win by more than the noise."""
        best = None
        for candidate in self._tried.values():
            if candidate.is_sound and self._fits_budget(candidate) and (best is None or candidate.beats(best)):
                best = candidate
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
                self._not_tried.append(f"a second measurement, and a trace, of {best.row['name']}")
                return
            self._measure(best, self._deadline, trace=True)
            confirmed.append(best)

    def _save(self) -> None:
        best = self._choose()
        result = {
            "goal": self._plan.tuning["goal"],
            "tolerance": self._plan.tuning["tolerance"],
            "candidates": [candidate.row for candidate in self._tried.values()],
            "best": best and best.row,
            "confirmed": best in self._confirmed,
            "notTried": self._not_tried,
        }
        save(self._scratch.tuning, result)
