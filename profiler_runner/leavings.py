"""What the recorder left in scratch. The workload could write there too, so nothing in it is trusted."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from modelprofile.api.report import BenchmarkResult, Environment, Failure

from .recorder.scratch import Ending, Scratch

Content = TypeVar("Content")


class TimedFailure(Failure):
    time: float


class Recorded(BaseModel):
    """The recorder's Recording, checked."""

    worker: str
    rank: int
    environment: Environment | None
    gpu_ids: list[str]
    benchmark: BenchmarkResult | None
    marks: list[tuple[float, int]]
    notes: list[str]
    failure: TimedFailure | None
    complete: bool


class Leavings:
    """Of one node."""

    def __init__(self, root: Path, node: int) -> None:
        self.scratch, self.node = Scratch(root), node
        self.ending = self.read(self.scratch.ending, Ending)
        recordings = (self.read(path, Recorded) for path in self.files(self.scratch.recordings, "*.json"))
        self.recordings = sorted(filter(None, recordings), key=lambda recording: recording.rank)

    def is_own(self, path: Path) -> bool:
        """A link could lead to this container's secrets."""
        root = self.scratch.root
        return path.is_file() and path.resolve() == root.resolve() / path.relative_to(root)

    def files(self, folder: Path, pattern: str) -> list[Path]:
        return sorted(filter(self.is_own, folder.glob(pattern)))

    def everything(self) -> list[Path]:
        scratch = self.scratch
        singles = filter(self.is_own, (scratch.ending, scratch.log, scratch.hardware))
        return [*singles, *self.files(scratch.recordings, "*.json"), *self.files(scratch.traces, "*.json")]

    def last_log_line(self) -> str:
        log = self.scratch.log.read_bytes() if self.is_own(self.scratch.log) else b""
        return log.rstrip().rpartition(b"\n")[2].decode(errors="replace").strip()

    def read(self, path: Path, kind: type[Content]) -> Content | None:
        try:
            return TypeAdapter(kind).validate_json(path.read_bytes()) if self.is_own(path) else None
        except ValidationError:
            return None
