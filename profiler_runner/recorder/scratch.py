"""The folder through which a run's stages talk, and what they keep in it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass
class Plan:
    """A request with every file found and every default filled in."""

    path: str | None
    factory: str | None
    kwargs: dict[str, Any]
    inputs: list[dict[str, Any]]
    base: str
    gpus: int
    cpu_if_no_gpu: bool
    profiler: dict[str, Any]
    duration_seconds: float
    requests: int | None
    timeout_seconds: int


@dataclass
class Recording:
    """What the recorder has got so far, saved after each stage so that a crash loses none of it."""

    environment: dict[str, Any] | None = None
    benchmark: dict[str, Any] | None = None
    failure: dict[str, str] | None = None
    complete: bool = False


@dataclass
class Ending:
    """How the recording process ended."""

    exit_code: int
    timed_out: bool = False
    interrupted: bool = False
    log_error: str | None = None


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.plan = root / "plan.json"
        self.lock = root / "recorder.lock"
        self.recording = root / "recording.json"
        self.ending = root / "ending.json"
        self.log = root / "workload.log"
        self.traces = root / "traces"

    def read_plan(self) -> Plan:
        return Plan(**json.loads(self.plan.read_bytes()))


def save(path: Path, content: Plan | Recording | Ending) -> None:
    """Write whole or not at all."""
    partial = path.with_suffix(".part")
    partial.write_text(json.dumps(asdict(content)))
    partial.replace(path)
