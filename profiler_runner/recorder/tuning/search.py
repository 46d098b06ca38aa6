"""Chooses what to try next. Each change is tried on top of the best so far, since gains depend on each other."""

import contextlib
import shutil
import sys
import time

from ..contract import Budget, Candidate, Plan, Recording, TuningResult
from ..log import PROGRESS, Log
from ..scratch import Scratch, save
from .clock import Clock
from .measuring import Referee
from .messages import AskOptions, Option, Options
from .order import Order
from .processes import Starter, TrialFailed
from .setting import ORIGINAL, Setting

_BATCH_FACTORS = (2, 4, 8, 16)
_MOST_CONFIRMATIONS = 4
_INTERRUPTED = "it was interrupted."


class Search:
    def __init__(self, scratch: Scratch, plan: Plan, recording: Recording, log: Log, deadline: float) -> None:
        self._scratch, self._plan, self._recording, self._log = scratch, plan, recording, log
        self._deadline, self._budget = deadline, plan.budget or Budget()
        self._tried: dict[str, Setting] = {}
        self._hopeless: list[Option] = []
        self._not_tried: list[str] = []
        self._out_of_time: dict[str, bool] = {}
        """What there was no time for, and whether it might have won."""
        self._confirmations = 0

    def run(self) -> None:
        stopped_by = None
        self._save(_INTERRUPTED)
        # Elsewhere, a process that has imported torch cannot be forked safely.
        with contextlib.closing(
            Starter(self._plan, self._log, ["torch"] if sys.platform == "linux" else [])
        ) as starter:
            self._referee = Referee(self._plan, starter, self._deadline)
            try:
                self._measure_original(starter)
                self._search()
            except TrialFailed as failure:
                if failure.is_late:
                    self._out_of_time["any change"] = True
                else:
                    stopped_by = f"the original could not be timed. {failure}"
            finally:
                self._referee.original.close()
        self._save(stopped_by)

    def _measure_original(self, starter: Starter) -> None:
        began, environment = time.monotonic(), self._recording.environment
        options = self._options = self._referee.original.ask(AskOptions(), Options, self._deadline)
        # They may ask CUDA a question as they are imported, after which a fork cannot use it.
        if starter.libraries and environment and not environment.gpus:
            starter.libraries += options.libraries
        missing = (each for each in options.options if each.missing)
        self._not_tried += [f"{each.name}, which needs {' and '.join(each.missing)}" for each in missing]
        self._batch_size = options.batch_size
        self._original = self._eager = self._new_setting((), options.batch_size)
        self._clock = Clock(self._deadline, self._deadline - began, time.monotonic() - began, self._original)
        self._referee.measure_original(self._original)
        self._tried[ORIGINAL] = self._original

    def _search(self) -> None:
        order = Order(self._options, self._recording)
        self._try_each(order.quick)
        # A change that lost early gets another chance beside later winners.
        self._try_each([each for each in order.quick if each.group not in {won.group for won in self._eager.changes}])
        # For latency, larger batches only fill in the chart, unless the user asked for them.
        sizes_matter = self._plan.tuning.goal == "Throughput" or bool(self._plan.tuning.batch_sizes)
        if sizes_matter:
            self._try_batch_sizes(may_win=True)
        self._try_each(order.slow)
        self._confirm_best()
        self._try_each([*order.unlikely, *order.slow], may_win=False)
        self._confirm_best()
        if not sizes_matter:
            self._try_batch_sizes(may_win=False)

    def _try_each(self, options: list[Option], may_win: bool = True) -> None:
        """Each on top of `_eager`, the best setting without an engine, since engines exclude each other."""
        for option in options:
            if option in self._hopeless:
                continue
            base = [each for each in self._eager.changes if option.combines_with(each)]
            alone = (*(each for each in self._options.options if each.name in option.includes), option)
            setting = self._try((*base, *alone), self._batch_size, may_win)
            if setting and setting.is_broken and not option.is_lossy:
                setting = self._try(alone, self._batch_size, may_win)
            if setting and not setting.is_sound:
                self._hopeless.append(option)
            elif setting and option.group != "engine" and setting.beats(self._eager):
                self._eager = setting

    def _try_batch_sizes(self, may_win: bool) -> None:
        if not self._options.can_vary_batch:
            self._not_tried.append("other batch sizes: mark the batch dimension with -1")
            return
        # An engine would export or compile again for each size, which a chart is not worth.
        own, changes = self._options.batch_size, ((self._best() if may_win else None) or self._eager).changes
        for size in sorted(set(self._plan.tuning.batch_sizes or [own * factor for factor in _BATCH_FACTORS]) - {own}):
            self._try(changes, size, may_win)
        self._batch_size = (self._best() or self._original).result.batch_size

    def _new_setting(self, changes: tuple[Option, ...], batch_size: int) -> Setting:
        changes = tuple(each for each in self._options.options if each in changes)
        name = " + ".join(each.name for each in changes) or ORIGINAL
        name += f" at batch {batch_size}" if batch_size != self._options.batch_size else ""
        needs_real_inputs = any(each.is_lossy for each in changes) and not self._options.has_real_inputs
        return Setting(changes, Candidate(name, batch_size), self._scratch.tuned(name), needs_real_inputs)

    def _try(self, changes: tuple[Option, ...], batch_size: int, may_win: bool) -> Setting | None:
        """None when there was no time for it."""
        setting, best = self._new_setting(changes, batch_size), self._best()
        name, available, most = setting.result.name, self._clock.available(best), self._clock.most(setting)
        if name in self._tried or name in self._out_of_time:
            return self._tried.get(name)
        if available < self._clock.least(setting):
            self._out_of_time[name] = may_win
            return None
        self._log.say(f"{PROGRESS}Tuning: trying {name}")
        rival = best if best and any(each.group == "engine" for each in changes) else self._eager
        try:
            self._referee.measure(setting, rival.result.speedup or 1, time.monotonic() + min(available, most))
            setting.result.verdict = setting.verdict(self._budget)
        except TrialFailed as failure:
            is_original = failure.process is self._referee.original
            if is_original and not failure.is_late:
                # If it runs again alone, the candidate left it too little memory.
                self._referee.restart_original(self._original)
            if failure.is_late and (is_original or available < most or setting.is_slow):
                self._out_of_time[name] = may_win
                self._log.say(f"{PROGRESS}Tuning: {name}: time ran out.")
                return None
            verdict = "The original could not run beside it." if is_original else str(failure)
            setting.result = Candidate(name, batch_size, verdict)
        self._tried[name] = setting
        # A model file can be large. A slower setting still wins where it alone fits the budget.
        if not setting.is_sound or (self._original.fits(self._budget) and not setting.beats(self._original)):
            shutil.rmtree(setting.folder, ignore_errors=True)
        self._report(setting, name)
        return setting

    def _best(self) -> Setting | None:
        """Earlier settings are simpler, so a later one has to win by more than the noise."""
        best = None
        for setting in self._tried.values():
            if setting.is_sound and setting.fits(self._budget) and (best is None or setting.beats(best)):
                best = setting
        return best

    def _confirm_best(self) -> None:
        while (best := self._best()) and best is not self._original and not best.is_confirmed:
            if self._confirmations == _MOST_CONFIRMATIONS:
                return
            self._confirmations += 1
            try:
                with contextlib.closing(Starter(self._plan, self._log, [])) as starter:
                    self._referee.confirm(best, starter)
                best.result.verdict = best.verdict(self._budget)
            except TrialFailed as failure:
                if failure.is_late or failure.process is self._referee.original:
                    return  # Its first figures stand, and the report says that they are not confirmed.
                best.result = Candidate(best.result.name, best.result.batch_size, f"In a new process: {failure}")
            self._report(best, f"{best.result.name}, again in a new process")

    def _report(self, setting: Setting, label: str) -> None:
        speedup = setting.result.speedup
        self._log.say(f"{PROGRESS}Tuning: {label}: {f'{speedup:.2f}x. ' if speedup else ''}{setting.result.verdict}")
        self._save(_INTERRUPTED)

    def _save(self, stopped_by: str | None) -> None:
        """After each trial, so that whatever ends the run, the best so far is handed back."""
        best, late = self._best(), self._out_of_time.items()
        result = TuningResult(
            goal=self._plan.tuning.goal,
            tolerance=self._plan.tuning.tolerance,
            candidates=[setting.result for setting in self._tried.values()],
            best=best.result if best else None,
            confirmed=bool(best and best.is_confirmed),
            not_tried=self._not_tried + [f"{name}, for lack of time" for name, may_win in late if not may_win],
            out_of_time=[name for name, may_win in late if may_win],
            stopped_by=stopped_by,
        )
        save(self._scratch.tuning, result)
