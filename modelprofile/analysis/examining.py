"""Reads and examines groups of files, each in a process of the pool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..api.report import Worker
from .errors import EmptyTraceError, TraceError
from .linking import LinkedTrace
from .processes import Fingerprint, sort_into_processes
from .reading.columns import Trace
from .reading.merged import host_processes, split_merged
from .reading.reader import join_cycles, read_file
from .roofline.choice import KnownPeaks
from .worker import Examined, examine

Export = Callable[[Worker, LinkedTrace, bool], None]
"""Gets a worker, its trace and whether the report shows it in detail, in the process that holds the trace."""


@dataclass
class Outcome:
    examined: list[Examined] = field(default_factory=list)
    recordings: dict[Fingerprint, Path] = field(default_factory=dict)
    copies: list[Path] = field(default_factory=list)
    empty: list[EmptyTraceError] = field(default_factory=list)
    split_files: list[Path] = field(default_factory=list)
    """The ranks of merged files, which are still to be examined."""

    def add(self, other: "Outcome") -> None:
        self.examined += other.examined
        self.recordings |= other.recordings
        self.copies += other.copies
        self.empty += other.empty
        self.split_files += other.split_files


@dataclass(frozen=True)
class Examiner:
    export: Export | None
    peaks: KnownPeaks
    untraced_step_us: float | None
    split_into: Path | None
    """None once files have been split."""
    known: frozenset[Fingerprint] = frozenset()
    in_detail: bool = True
    cpus: int = 1
    begins_mid_step: bool = False

    def __call__(self, files: dict[Path, str]) -> Outcome:
        """`files` gives each the name for its worker."""
        outcome = Outcome()
        traces: dict[Fingerprint, Trace] = {}
        for path, name in files.items():
            try:
                trace = read_file(path, self.cpus)
            except EmptyTraceError as error:
                outcome.empty.append(error)
                continue
            if self.split_into and len(host_processes(trace)) > 1:
                outcome.split_files += split_merged(trace, self.split_into, name)
            elif (mark := Fingerprint.of(trace)) in traces or mark in self.known:
                outcome.copies.append(path)
            else:
                traces[mark], outcome.recordings[mark] = trace, path
        for cycles in sort_into_processes(traces):
            outcome.examined.append(self._examine(files[cycles[0].sources[0].path], cycles))
        return outcome

    def _examine(self, name: str, cycles: Sequence[Trace]) -> Examined:
        trace = join_cycles(cycles)
        trace.begins_mid_step = self.begins_mid_step
        try:
            linked = LinkedTrace(trace)
            examined = examine(name, linked, self.peaks, self.untraced_step_us, self.in_detail)
            if self.export:
                self.export(examined.worker, linked, self.in_detail)
        except TraceError as error:
            raise TraceError(f"{trace.sources[0].path} cannot be analysed: {error}") from None
        except RecursionError:  # Some parts of an event are parsed only here.
            raise TraceError(f"{trace.sources[0].path} cannot be analysed: its JSON is nested too deeply") from None
        if not self.in_detail:
            examined.drop_tables()
        return examined
