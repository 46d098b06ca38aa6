"""Samples the Python stacks of ranks and DataLoader workers with py-spy, from outside and without pausing them."""

import contextlib
import json
import random
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from ..contract import Place, Recording, StackSamples
from ..places import is_ours, place_of
from ..processes import is_running
from ..scratch import PROGRAM, Scratch, save

SAMPLER = "py-spy"
# Each sample takes about half a millisecond of a core, which the script may have wanted.
_RATE = 10
# py-spy keeps all that it has seen until it ends, so it is started afresh this often.
_STRETCH_SECONDS = 60
_PATIENCE_SECONDS = 5
_PIECE_SECONDS = 0.25
_MOST_SAMPLES = 50_000
_DEEPEST = 200
_MOST_FAILURES = 3
_Frame = tuple[str, str, int]


class _Spy:
    """One stretch of sampling, of one process. With --subprocesses, it takes a fork's threads for its parent's."""

    def __init__(self, pid: int, folder: Path) -> None:
        self.output, self._errors = folder / f"{pid}.spy", folder / f"{pid}.errors"
        flags = ["--nonblocking", "--idle", "--full-filenames", f"--rate={_RATE}", "--format=chrometrace"]
        with self._errors.open("wb") as errors:
            self._process = subprocess.Popen(
                [PROGRAM / SAMPLER, "record", f"--pid={pid}", f"--output={self.output}", *flags],
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
                env={},
            )
        self.began = time.time()

    @property
    def is_over(self) -> bool:
        return self._process.poll() is not None or time.time() > self.began + _STRETCH_SECONDS

    def interrupt(self) -> None:
        self._process.send_signal(signal.SIGINT)

    def events(self) -> list[dict[str, Any]]:
        """Call once it has been interrupted. Raises OSError, with the cause, if it saw nothing."""
        try:
            self._process.wait(_PATIENCE_SECONDS)
            events: list[dict[str, Any]] = json.loads(self.output.read_bytes())
            return events
        except (OSError, ValueError, subprocess.TimeoutExpired):
            self._process.kill()
            raise OSError(self._errors.read_text(errors="replace").strip().partition("\n")[0][:100]) from None
        finally:
            self.output.unlink(missing_ok=True)
            self._errors.unlink()


class _Samples:
    """When there are too many, half of them go and the others count twice."""

    def __init__(self, folder: str) -> None:
        self._folder, self._stride, self._chance = folder, 1, random.Random(0)
        self._samples: list[tuple[float, float, tuple[_Frame, ...]]] = []
        self._frames: dict[_Frame, _Frame] = {}

    def add(self, events: list[dict[str, Any]], began: float, thread: int | None) -> None:
        """Of that thread or, if it was not seen, of the first that the process had."""
        threads = defaultdict(list)
        for event in events:
            if event["ph"] in "BE":
                threads[event["tid"]].append(event)
        # Every other thread begins in the module `threading`.
        main = (own for own in threads.values() if not own[0]["args"]["filename"].endswith("/threading.py"))
        stack: list[_Frame] = []
        since = 0.0
        # py-spy writes only what changed from one sample to the next.
        for event in threads.get(thread) or next(main, []):
            now = began + event["ts"] / 1e6
            if stack and now > since:
                self._add_stretch(since, now - since, tuple(stack[:_DEEPEST]))
            since = now
            if event["ph"] == "B":
                frame = (event["name"], event["args"]["filename"], event["args"]["line"] or 0)
                stack.append(self._frames.setdefault(frame, frame))
            else:
                del stack[-1:]

    def _add_stretch(self, start: float, seconds: float, stack: tuple[_Frame, ...]) -> None:
        """A short one is known to hold only at its start; a long one must have been sampled all along."""
        pieces, certain = max(1, int(seconds / _PIECE_SECONDS)), seconds - _PIECE_SECONDS
        for piece in range(pieces):
            if self._chance.randrange(self._stride) == 0:
                self._samples.append((start + piece * certain / pieces, self._stride * seconds / pieces, stack))
        if len(self._samples) > _MOST_SAMPLES:
            # By chance, since samples may take turns between two stacks.
            kept = self._chance.sample(self._samples, len(self._samples) // 2)
            self._samples, self._stride = [(at, 2 * weight, held) for at, weight, held in kept], 2 * self._stride

    def result(self) -> StackSamples:
        places: dict[Place, int] = {}
        stacks: dict[tuple[int, ...], int] = {}
        known: dict[tuple[_Frame, ...], int] = {}
        result = StackSamples([], [], [], [], [])
        for moment, seconds, frames in sorted(self._samples, key=lambda sample: sample[0]):
            if frames not in known:
                theirs = (place_of(*frame, self._folder) for frame in frames if not is_ours(frame[1]))
                stack = tuple(places.setdefault(place, len(places)) for place in theirs)
                is_recorders = any(name.endswith("guard") and is_ours(file) for name, file, _ in frames)
                known[frames] = stacks.setdefault(stack, len(stacks)) if stack and not is_recorders else -1
            if known[frames] >= 0:
                result.times.append(round(moment, 4))
                result.seconds.append(round(seconds, 4))
                result.stack_numbers.append(known[frames])
        result.places, result.stacks = list(places), list(map(list, stacks))
        return result


class StackSampler:
    def __init__(self, scratch: Scratch, folder: str) -> None:
        self._scratch = scratch
        self._samples: defaultdict[Path, _Samples] = defaultdict(lambda: _Samples(folder))
        self._spies: dict[int, tuple[_Spy, Path, int | None]] = {}
        self._failures: defaultdict[int, int] = defaultdict(int)
        self._problem = ""

    def follow(self, recordings: list[Recording]) -> None:
        """Keep a sampler on each process that is worth one now."""
        wanted: dict[int, tuple[Path, int | None]] = {}
        for each in recordings:
            if not each.complete:
                wanted |= dict.fromkeys(each.loader_pids, (self._scratch.loader_stacks(each.worker), None))
                wanted[each.pid] = (self._scratch.stacks(each.worker), each.stepping_thread)
        for pid in self._spies.keys() & wanted.keys():
            self._spies[pid] = (self._spies[pid][0], *wanted[pid])
        over = {
            pid: self._spies.pop(pid) for pid in list(self._spies) if pid not in wanted or self._spies[pid][0].is_over
        }
        for spy, _, _ in over.values():
            spy.interrupt()
        for pid, (spy, target, thread) in over.items():
            try:
                self._samples[target].add(spy.events(), spy.began, thread)
            except OSError as error:
                self._fail(pid, str(error))
        for pid in wanted.keys() - self._spies.keys():
            if self._failures[pid] < _MOST_FAILURES and is_running(pid):
                try:
                    self._spies[pid] = (_Spy(pid, self._scratch.root), *wanted[pid])
                except OSError as error:
                    self._fail(pid, str(error.strerror))

    def finish(self) -> list[str]:
        """Save the samples; return a note if the system allowed none."""
        self.follow([])
        results = {target: result for target, samples in self._samples.items() if (result := samples.result()).times}
        for target, result in results.items():
            with contextlib.suppress(OSError):
                save(target, result)
        if results or max(self._failures.values(), default=0) < _MOST_FAILURES:
            return []
        return [f"Python's stacks could not be sampled here ({self._problem}), so stalls are timed but not named."]

    def _fail(self, pid: int, problem: str) -> None:
        self._failures[pid] += 1
        self._problem = problem.partition(": Try running")[0] or self._problem
