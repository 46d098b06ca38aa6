"""Measures one setting against the original, for no longer than it takes to decide."""

import contextlib
import copy
import time
from collections.abc import Iterator

from ..contract import Plan
from . import messages
from .processes import Starter, TrialFailed, TrialProcess
from .setting import SMALLEST_GAIN, Setting
from .turns import Side, describe_pair

_FEWEST_ROUNDS = 3
_USUAL_ROUNDS = 10
_MOST_ROUNDS = 30
# A speedup below these after one round, or two, is beyond what noise does.
_HOPELESS = (1 / 3, 2 / 3)


class Referee:
    def __init__(self, plan: Plan, starter: Starter, deadline: float) -> None:
        self._plan, self._starter, self._deadline = plan, starter, deadline
        self.original = starter.start()

    def measure_original(self, setting: Setting) -> None:
        result, began = setting.result, time.monotonic()
        self._write(self.original, setting, self._deadline)
        self._load(self.original, setting, self._deadline)
        self._batch_size, side = result.batch_size, Side(self.original, result.batch_size)
        setting.loading_seconds = time.monotonic() - began
        for _ in range(_FEWEST_ROUNDS):
            side.take_turn(self._deadline)
        side.describe(result)
        setting.slowest_ms, result.verdict = side.latencies_ms[-1], "The model as it was given."
        result.speedup, result.speedup_interval, result.outputs_match, result.output_error = 1.0, (1.0, 1.0), True, 0.0

    def restart_original(self, setting: Setting) -> None:
        self.original.close()
        self.original = self._starter.start()
        self._load(self.original, copy.deepcopy(setting), self._deadline)

    def measure(self, setting: Setting, to_beat: float, deadline: float) -> None:
        with contextlib.ExitStack() as stack:
            process = stack.enter_context(contextlib.closing(self._starter.start()))
            self._write(process, setting, deadline)
            if setting.has_file:  # Its user's process would not hold the model and the exporter.
                stack.close()
                process = stack.enter_context(contextlib.closing(self._starter.start()))
            self._load(process, setting, deadline)
            for rounds in self._rounds(process, setting, deadline):
                result = setting.result
                is_own_size = result.batch_size == self._batch_size  # Other sizes are shown, however slow.
                if rounds < _FEWEST_ROUNDS and is_own_size and (result.speedup or 0) < _HOPELESS[rounds - 1]:
                    return
                if rounds == _FEWEST_ROUNDS:
                    self._compare(process, setting, deadline)
                if rounds >= _FEWEST_ROUNDS and (not setting.is_sound or self._is_decided(setting, to_beat, rounds)):
                    return

    def confirm(self, setting: Setting, starter: Starter) -> None:
        """The best of many measurements is likely a lucky one, so its file is measured again, as a user would run it.

        Until that has succeeded, the setting keeps its first figures.
        """
        again = copy.deepcopy(setting)
        with contextlib.closing(starter.start()) as process:
            self._load(process, again, self._deadline)
            self._compare(process, again, self._deadline)
            for rounds in self._rounds(process, again, self._deadline):
                if rounds >= _USUAL_ROUNDS and self._is_decided(again, 1, rounds):
                    break
            setting.result, setting.slowest_ms, setting.is_confirmed = again.result, again.slowest_ms, True
            if not setting.has_file:  # Its operators run where the profiler does not see them.
                with contextlib.suppress(TrialFailed):
                    process.ask(messages.Trace(), messages.Traced, self._deadline)

    def _rounds(self, process: TrialProcess, setting: Setting, deadline: float) -> Iterator[int]:
        """Fills in the setting's figures after each round, and ends early rather than miss the deadline."""
        old, new = Side(self.original, self._batch_size), Side(process, setting.result.batch_size)
        for number in range(1, _MOST_ROUNDS + 1):
            began = time.monotonic()
            for side, limit in [(old, self._deadline), (new, deadline)][:: 1 if number % 2 else -1]:
                side.take_turn(limit)
            seconds = time.monotonic() - began
            describe_pair(setting.result, old, new, self._plan.tuning.goal)
            setting.slowest_ms = new.latencies_ms[-1]
            yield number
            if number >= _FEWEST_ROUNDS and time.monotonic() + 2 * seconds > deadline:
                return

    @staticmethod
    def _is_decided(setting: Setting, to_beat: float, rounds: int) -> bool:
        """Only a setting that looks like a winner gets more than the usual rounds to prove it."""
        result = setting.result
        hope = result.speedup_interval[1] if result.speedup_interval and rounds < _USUAL_ROUNDS else result.speedup
        return (hope or 0) < to_beat * SMALLEST_GAIN or setting.is_faster_than(to_beat)

    def _write(self, process: TrialProcess, setting: Setting, deadline: float) -> None:
        names, result = [change.name for change in setting.changes], setting.result
        written = process.ask(messages.Write(names, result.batch_size, str(setting.folder)), messages.Written, deadline)
        result.code, result.usage = written.code, written.usage

    def _load(self, process: TrialProcess, setting: Setting, deadline: float) -> None:
        began = time.monotonic()
        loaded = process.ask(messages.Load(str(setting.folder)), messages.Loaded, deadline)
        setting.result.peak_memory_mi_b, setting.loading_seconds = loaded.peak_memory_mib, time.monotonic() - began

    def _compare(self, process: TrialProcess, setting: Setting, deadline: float) -> None:
        compared, result = process.ask(messages.Compare(), messages.Compared, deadline), setting.result
        result.output_error, result.top_class_agreement = compared.error, compared.top_class_agreement
        result.samples_compared = compared.samples
        result.outputs_match = compared.error is not None and compared.error <= self._plan.tuning.tolerance
