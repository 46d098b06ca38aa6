"""The named events of the page's timeline. A trace has too many to keep, so the longest stay."""

from collections.abc import Sequence

import numpy as np

from ..api.report import PART_LABELS, Track, TrackKind, Worker
from .activity import Activity
from .linking import LinkedTrace
from .nesting import NONE, pick
from .reading.columns import Ints, Spans

MOST_EVENTS_A_WORKER = 24_000
MOST_EVENTS_A_REPORT = 48_000
_MOST_THREADS = 4
_MOST_GPUS = 8
_IDLE_PARTS = ("data_loader_us", "host_work_us", "launch_gaps_us", "synchronisation_us", "compiling_us")


def find_tracks(linked: LinkedTrace, activity: Activity) -> list[Track]:
    labels, operators, gpu = linked.trace.labels, linked.operators.spans, linked.gpu
    launchers = pick(operators.name, linked.gpu_owner)
    host = Spans.join([Spans(it.name, it.track, it.start, it.end) for it in (operators, linked.calls)])
    on_gpus = {device: gpu.track == device for device in np.unique(gpu.track)[:_MOST_GPUS].tolist()}
    on_threads = {name: host.track == thread for name, thread in _busiest_threads(linked, host).items()}
    idle = _idle_stretches(activity)
    counts = [len(idle), *(int(rows.sum()) for rows in (*on_gpus.values(), *on_threads.values()))]
    most = _fair_share(counts, MOST_EVENTS_A_WORKER)

    tracks = [
        _track(f"GPU {device}", "GPU", gpu[rows], labels, most, launchers[rows]) for device, rows in on_gpus.items()
    ]
    idle_name = "GPU idle, by cause" if linked.on_gpu else "Not computing, by cause"
    tracks.append(_track(idle_name, "Idle", idle, [PART_LABELS[part] for part in _IDLE_PARTS], most))
    tracks += [_track(name, "Thread", host[rows], labels, most) for name, rows in on_threads.items()]
    return [track for track in tracks if track.events]


def limit_events(workers: Sequence[Worker]) -> None:
    """So that a report of many ranks is no larger than one of two."""
    tracks = [track for worker in workers for track in worker.tracks]
    most = _fair_share([len(track.events) for track in tracks], MOST_EVENTS_A_REPORT)
    for worker in workers:
        worker.tracks = [longest_events(track, most) for track in worker.tracks]


def longest_events(track: Track, most: int) -> Track:
    events = track.events[:most]
    # Names are in the order of their first use, so those of the dropped events are the last.
    names = track.names[: 1 + max((max(name, launcher) for name, _, _, launcher in events), default=NONE)]
    return track.model_copy(update={"events": events, "names": names})


def _fair_share(counts: Sequence[int], total: int) -> int:
    """The most that any may keep, when the small ones keep all of theirs and leave the rest to the others."""
    for done, count in enumerate(sorted(counts)):
        if count > (share := total // (len(counts) - done)):
            return share
        total -= count
    return max(counts, default=0)


def _busiest_threads(linked: LinkedTrace, host: Spans) -> dict[str, int]:
    """By the name to show, with those that take the steps first."""
    busy, main = np.bincount(host.track, host.duration), linked.main_threads.tolist()
    threads = sorted(np.flatnonzero(busy).tolist(), key=lambda thread: (thread not in main, -busy[thread]))
    return {
        f"Thread {number}" if number > 1 else "Main thread": thread
        for number, thread in enumerate(threads[:_MOST_THREADS], 1)
    }


def _idle_stretches(activity: Activity) -> Spans:
    """Named by their cause's place in _IDLE_PARTS."""
    stretches = []
    for index, name in enumerate(_IDLE_PARTS):
        if (part := activity.parts.get(name)) is not None:
            cause = np.full(len(part), index)
            stretches.append(Spans(cause, cause, part.start, part.end))
    return Spans.join(stretches)


def _track(
    name: str, kind: TrackKind, spans: Spans, labels: list[str], most: int, launchers: Ints | None = None
) -> Track:
    duration = spans.duration
    rows = np.argpartition(-duration, most)[:most] if len(spans) > most else np.arange(len(spans))
    rows = rows[np.lexsort((spans.start[rows], -duration[rows]))]
    own_launchers = [NONE] * len(rows) if launchers is None else launchers[rows].tolist()
    places: dict[int, int] = {}

    def place(label: int) -> int:
        return NONE if label == NONE else places.setdefault(label, len(places))

    columns = spans.name[rows].tolist(), (spans.start[rows] / 1000).tolist(), (duration[rows] / 1000).tolist()
    events = [
        (place(label), start, length, place(launcher))
        for label, start, length, launcher in zip(*columns, own_launchers, strict=True)
    ]
    return Track(name=name, kind=kind, count=len(spans), names=[labels[label] for label in places], events=events)
