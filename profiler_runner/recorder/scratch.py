"""The folder through which a run's stages talk, and what they keep in it."""

import contextlib
import itertools
import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .failure import RecordingError

Json = dict[str, Any]
PROGRAM = Path(__file__).resolve().parents[1]
"""Once prepare has copied this package, the folder in scratch that `python3` runs."""


@dataclass
class Plan:
    """A request with every file found. Its parts are the spec's, with the spec's field names."""

    model: Json
    script: Json
    profiler: Json
    benchmark: Json
    tuning: Json
    budget: Json
    base: str
    gpus: int
    nodes: int
    node: int
    first_node_address: str
    cpu_if_no_gpu: bool
    timeout_seconds: int

    @property
    def is_training(self) -> bool:
        return self.model.get("mode") == "Training"


@dataclass
class Recording:
    """What one process has got so far, saved after each stage so that a crash loses none of it."""

    worker: str
    rank: int
    local_ranks: int
    environment: Json | None = None
    gpu_ids: list[str] = field(default_factory=list)
    benchmark: Json | None = None
    marks: list[tuple[float, int]] = field(default_factory=list)
    """Times since 1970 at which some of the benchmark's steps began, and at which the last one ended."""
    notes: list[str] = field(default_factory=list)
    gpu_busy_share: float | None = None
    failure: Json | None = None
    complete: bool = False
    exited: bool = False

    def fail(self, error: RecordingError) -> None:
        self.failure = {"reason": error.reason, "message": str(error), "time": time.time()}


@dataclass
class Ending:
    """How the workload's process ended."""

    exit_code: int
    timed_out: bool = False
    interrupted: bool = False
    stopped: bool = False
    """We ended a script that had been traced."""
    error: str | None = None
    """Why it could not start."""
    log_error: str | None = None


class Scratch:
    def __init__(self, root: Path = PROGRAM.parent) -> None:
        self.root = root
        self.plan = root / "plan.json"
        self.lock = root / "recorder.lock"
        self.stop = root / "stop"
        self.pythons = root / "pythons"
        self.ending = root / "ending.json"
        self.log = root / "workload.log"
        self.hardware = root / "hardware.json"
        self.tuning = root / "tuning.json"
        self.recordings = root / "recordings"
        self.traces = root / "traces"
        self.tuned = root / "tuned"
        self.snapshots = root / "snapshots"

    def read_plan(self) -> Plan:
        return Plan(**json.loads(self.plan.read_bytes()))

    def new_recording(self, rank: int, local_ranks: int) -> Recording:
        """Under a name of its own, although several processes of a script may take themselves for one rank."""
        self.recordings.mkdir(exist_ok=True)
        for repeat in itertools.count(1):
            worker = f"rank{rank}" if repeat == 1 else f"rank{rank}-{repeat}"
            with contextlib.suppress(FileExistsError):
                (self.recordings / f"{worker}.taken").touch(exist_ok=False)
                break
        recording = Recording(worker, rank, local_ranks)
        self.save_recording(recording)
        return recording

    def save_recording(self, recording: Recording) -> None:
        save(self.recordings / f"{recording.worker}.json", recording)

    def read_recordings(self) -> list[Recording]:
        return [Recording(**json.loads(path.read_bytes())) for path in sorted(self.recordings.glob("*.json"))]


def save(path: Path, content: Plan | Recording | Ending | Json) -> None:
    """Write whole or not at all."""
    partial = path.with_suffix(".part")
    partial.write_text(json.dumps(content if isinstance(content, dict) else asdict(content)))
    partial.replace(path)
