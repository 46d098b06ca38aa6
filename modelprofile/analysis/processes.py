"""Sorts files that have been read into processes: each one's cycles together, and copies left out."""

from dataclasses import dataclass

from .discovery import place_in_name
from .reading.columns import Trace
from .reading.merged import host_processes, own_id


@dataclass(frozen=True)
class Fingerprint:
    """Equal for two files of one recording, however each is spelled or packed."""

    process: tuple[object, ...]
    """Its id, and its rank or else where it ran: containers give their processes the same ids."""
    start: int
    contents: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, trace: Trace) -> "Fingerprint":
        source, number = trace.sources[0], own_id(next(iter(host_processes(trace)), ""))
        place = (trace.host, place_in_name(source.path)) if trace.rank is None else trace.rank
        contents = tuple((len(table), int(table.duration.sum())) for table in trace.tables.each())
        return cls((number, place), source.start, contents)


def sort_into_processes(files: dict[Fingerprint, Trace]) -> list[list[Trace]]:
    """Cycles are of one process, and follow each other in time."""
    processes: dict[tuple[object, ...], list[list[Trace]]] = {}
    for mark, trace in sorted(files.items(), key=lambda item: item[0].start):
        alike = processes.setdefault(mark.process, [])
        ended = [cycles for cycles in alike if cycles[-1].sources[0].end <= mark.start]
        # Of several that could go before it, a file of the same name is the likeliest.
        stem = trace.sources[0].path.name.partition(".")[0]
        ended.sort(key=lambda cycles: cycles[-1].sources[0].path.name.partition(".")[0] != stem)
        if ended:
            ended[0].append(trace)
        else:
            alike.append([trace])
    return [cycles for alike in processes.values() for cycles in alike]
