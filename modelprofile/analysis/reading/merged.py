"""Splits a file into which several ranks' traces were merged."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from .columns import Trace
from .events import KIND_OF_CATEGORY, Event, Kind
from .pieces import CLOSING, cut_into_pieces
from .salvage import decode_piece

_OWN_NUMBER = re.compile(r"\d+\Z")


class _Texts(msgspec.Struct, rename="camel"):
    trace_events: list[msgspec.Raw]


def host_processes(trace: Trace) -> list[str]:
    """The ids of the processes with a real share of the operators or, without those, of the runtime calls."""
    threads = np.bincount((trace.tables.operators or trace.tables.calls).track)
    counts: Counter[str] = Counter()
    for thread in np.flatnonzero(threads).tolist():
        counts[trace.labels[thread][0]] += int(threads[thread])
    return [process for process, count in counts.items() if 4 * count >= max(counts.values())]


def split_merged(trace: Trace, folder: Path, name: str) -> list[Path]:
    """Writes a trace for each process of a trace that has just been read."""
    path, hosts = trace.sources[0].path, host_processes(trace)
    ranks = _ranks(hosts)
    owners = _owners(path, hosts)
    targets = {host: folder / f"{name}-rank{rank}.json" for host, rank in zip(hosts, ranks, strict=True)}
    size = max(trace.world_size or 0, max(ranks) + 1)
    for host, rank in zip(hosts, ranks, strict=True):
        header = {
            "distributedInfo": {"rank": rank, "world_size": size, "pg_count": trace.process_groups},
            "deviceProperties": trace.devices,
            "baseTimeNanoseconds": trace.base,
        }
        targets[host].write_bytes(msgspec.json.encode(header)[:-1] + b',"traceEvents":[')
    begun: set[str] = set()
    for events, texts in _pieces(path):
        by_host = defaultdict(list)
        for event, text in zip(events, texts, strict=True):
            by_host[owners[str(event.pid)]].append(text)
        for host, own in by_host.items():
            with targets[host].open("ab") as file:
                file.write((b",\n" if host in begun else b"") + b",\n".join(own))
            begun.add(host)
    # Without its end, each part of a file that has lost events is seen to be damaged too.
    if not (trace.sources[0].damage.cut_short or trace.sources[0].damage.lost):
        for target in targets.values():
            with target.open("ab") as file:
                file.write(CLOSING)
    return list(targets.values())


def own_id(process: str) -> str:
    """Without what a merge put before it, as in `[TP01] 4242`."""
    return match[0] if (match := _OWN_NUMBER.search(process)) else process


def _tag(process: str) -> str:
    return _OWN_NUMBER.sub("", process)


def _ranks(hosts: list[str]) -> list[int]:
    """The number in each process's tag, where that tells them apart; else their order."""
    numbers = [tuple(map(int, re.findall(r"\d{1,6}", _tag(host)))) for host in hosts]
    if len(set(numbers)) < len(hosts):
        return list(range(len(hosts)))
    if all(len(each) == 1 for each in numbers):
        return [each[0] for each in numbers]
    return [sorted(numbers).index(each) for each in numbers]


def _owners(path: Path, hosts: list[str]) -> dict[str, str]:
    """A GPU's events go to the process with its tag, or else with its launches, or else before it in the file."""
    correlations: defaultdict[str, set[int]] = defaultdict(set)
    before: dict[str, str] = {}
    latest = hosts[0]
    for events, _ in _pieces(path):
        for event in events:
            process = str(event.pid)
            latest = process if process in hosts else latest
            before.setdefault(process, latest)
            if KIND_OF_CATEGORY.get(event.cat) in (Kind.CALL, Kind.KERNEL, Kind.COPY):
                correlations[process].add(event.args.correlation)

    def fit(process: str, host: str) -> tuple[bool, bool, int, bool]:
        shared = len(correlations[process] & correlations[host])
        return process == host, _tag(process) == _tag(host), shared, before[process] == host

    return {process: max(hosts, key=lambda host: fit(process, host)) for process in before}


def _pieces(path: Path) -> Iterator[tuple[list[Event], list[msgspec.Raw]]]:
    for piece in cut_into_pieces(path):
        document, text, _ = decode_piece(piece, path)
        yield document.trace_events, msgspec.json.decode(text, type=_Texts).trace_events
