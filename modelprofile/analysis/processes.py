"""Sorts files that have been read into processes: each one's cycles together, and copies left out."""

from dataclasses import dataclass

from .reading.columns import Trace
from .reading.merged import host_processes, own_id


@dataclass(frozen=True)
class Fingerprint:
    """Equal for two files of one recording, however each is spelled or packed."""

    process: str
    rank: int | None
    start: int
    contents: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, trace: Trace) -> "Fingerprint":
        contents = tuple((len(table), int(table.duration.sum())) for table in trace.tables.each())
        return cls(own_id(next(iter(host_processes(trace)), "")), trace.rank, trace.sources[0].start, contents)


def sort_into_processes(files: dict[Fingerprint, Trace]) -> list[list[Trace]]:
    """Cycles have one process id and one rank, and follow each other in time."""
    processes: dict[tuple[str, int | None], list[list[Trace]]] = {}
    for mark, trace in sorted(files.items(), key=lambda item: item[0].start):
        alike = processes.setdefault((mark.process, mark.rank), [])
        ended = [cycles for cycles in alike if cycles[-1].sources[0].end <= mark.start]
        # Containers give their processes the same ids, so a file of the same name is the likelier forerunner.
        stem = trace.sources[0].path.name.partition(".")[0]
        ended.sort(key=lambda cycles: cycles[-1].sources[0].path.name.partition(".")[0] != stem)
        if ended:
            ended[0].append(trace)
        else:
            alike.append([trace])
    return [cycles for alike in processes.values() for cycles in alike]
