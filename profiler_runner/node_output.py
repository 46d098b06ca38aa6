"""What the recorder left in one node's scratch. The workload could write there too, so nothing in it is trusted."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from modelprofile.api.base import Record, describe_errors
from modelprofile.api.hardware import CpuWait, GpuSample
from modelprofile.api.report import BenchmarkResult, Environment, Failure, LoaderStarts, ResidentMemory
from modelprofile.api.tuning import TuningResult
from modelprofile.api.watch import Compiling, Holder, Padding

from .recorder.scratch import Scratch

# The classes of recorder/contract.py that are files of their own, with every value checked.


class Recording(Record):
    worker: Annotated[str, Field(pattern=r"^[\w-]+$")]
    rank: int
    environment: Environment | None
    gpu_ids: list[str]
    benchmark: BenchmarkResult | None
    marks: list[tuple[float, int]]
    loader_starts: LoaderStarts | None
    notes: list[str]
    failure: Failure | None
    failed_at: float | None
    complete: bool
    cpu_wait: CpuWait | None
    resident_memory: ResidentMemory | None
    is_traced: bool
    loader_pids: list[int]
    other_optimizers: list[str]
    padding: Padding | None
    compiling: Compiling | None
    holder: Holder | None
    host_limit_mib: float | None
    gpu_limit_mib: float | None


class Exit(Record):
    started_at: float | None
    ended_at: float | None
    was_stopped: bool
    interrupted: bool
    failure: Failure | None
    shortfall: str | None
    traced_only: bool
    notes: list[str]


class SampledGpu(Record):
    index: int
    id: str | None
    name: str | None
    max_sm_clock_mhz: float | None
    power_limit_watts: float | None
    default_power_limit_watts: float | None
    samples: list[GpuSample]


class CpuCounters(Record):
    time: float
    periods: int
    throttled_periods: int
    throttled_seconds: float


class HardwareSamples(Record):
    gpus: list[SampledGpu]
    cpu: list[CpuCounters]


class NodeOutput:
    def __init__(self, root: Path, node: int) -> None:
        self.scratch, self.node = Scratch(root), node
        self.faults: list[str] = []
        """About files that the result rests on, and that are not valid."""
        self.notes: list[str] = []
        self.exit = self.read(self.scratch.exit, Exit, self.faults)
        paths = self.files(self.scratch.recordings, "*.json")
        recordings = filter(None, (self.read(path, Recording, self.faults) for path in paths))
        self.recordings = sorted(recordings, key=lambda recording: recording.rank)
        self.hardware = self.read(self.scratch.hardware, HardwareSamples, self.notes)
        self.tuning = self.read(self.scratch.tuning, TuningResult, self.notes)

    def all_notes(self) -> list[str]:
        sources: list[Recording | Exit] = [*self.recordings, *filter(None, [self.exit])]
        interrupted = (
            ["The run was interrupted; this is what had been seen."] if self.exit and self.exit.interrupted else []
        )
        return [*interrupted, *(note for source in sources for note in source.notes), *self.notes]

    def has_measurements(self) -> bool:
        steps = (log.stat().st_size for log in self.files(self.scratch.recordings, "*.steps"))
        return any(steps) or any(each.benchmark or each.is_traced for each in self.recordings)

    def is_own(self, path: Path) -> bool:
        """A link could lead to this container's secrets."""
        root = self.scratch.root
        return path.is_file() and path.resolve() == root.resolve() / path.relative_to(root)

    def files(self, folder: Path, pattern: str) -> list[Path]:
        return sorted(filter(self.is_own, folder.glob(pattern)))

    def everything(self) -> list[Path]:
        scratch = self.scratch
        singles = filter(self.is_own, (scratch.exit, scratch.log, scratch.hardware))
        return [*singles, *self.files(scratch.recordings, "*"), *self.files(scratch.traces, "*.json")]

    def read[Content: Record](self, path: Path, kind: type[Content], problems: list[str]) -> Content | None:
        """None for a file that is absent, or that is not valid, which is then added to `problems`."""
        try:
            return kind.model_validate_json(path.read_bytes()) if self.is_own(path) else None
        except ValidationError as error:
            problems.append(
                f"The recorder's {path.name} is not valid, and is left out: {describe_errors(error)[:300]}."
            )
            return None
