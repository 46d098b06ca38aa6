"""What a sidecar and the collector say to each other. Sidecars outlive upgrades, so fields may only be added.

A sidecar posts a Heartbeat to /POD, and gets an Answer. It puts each trace at /POD/FOLDER/PID.
"""

from dataclasses import dataclass
from enum import Enum

HEARTBEAT_SECONDS = 0.2
MOST_MESSAGE_BYTES = 1 << 17
MOST_PROCESSES = 256
"""Of a pod."""
MOST_TRIES = 3
"""Of an order that a process missed."""
WARM_UP_SECONDS = 1
"""For CUPTI to start in."""
LEAD_SECONDS = WARM_UP_SECONDS + 1.1
"""Kineto looks at its orders once a second, and drops one that leaves no time to warm up."""


class Outcome(str, Enum):
    TRACED = "Traced"
    MISSED = "Missed"
    """It did not get the order in time."""
    OWN_PROFILER = "OwnProfiler"
    ENDED = "Ended"
    TOO_LARGE = "TooLarge"
    NOT_WRITTEN = "NotWritten"


@dataclass
class Process:
    folder: str
    """Of its container."""
    pid: int
    age_seconds: float
    poll_seconds: float
    is_profiling: bool
    is_helper: bool
    """One of many that a torch process starts and ends, as a DataLoader does."""


@dataclass
class Result:
    folder: str
    pid: int
    outcome: Outcome
    bytes: int


@dataclass
class Heartbeat:
    processes: list[Process]
    room_bytes: int
    """What the node's disk and memory can spare."""
    finished_order: int
    results: list[Result]
    """Of that order."""


@dataclass
class Order:
    number: int
    folders: list[str]
    starts_in: float
    """Seconds, since two nodes' clocks may differ."""
    seconds: float
    most_bytes: int
    record_shapes: bool
    sends_traces: bool
    with_helpers: bool = False


@dataclass
class Answer:
    order: Order | None
