"""Which peaks a trace is held against."""

from dataclasses import dataclass

from ...api.peaks import Peaks
from ...api.report import Report
from ..linking import LinkedTrace
from .datasheets import datasheet


@dataclass(frozen=True)
class KnownPeaks:
    """What is known of the device apart from its trace."""

    given: Peaks | None = None
    measured: Peaks | None = None
    run_has_gpu: bool = False

    @classmethod
    def of(cls, report: Report) -> "KnownPeaks":
        run = report.environment
        return cls(report.given_peaks, run.peaks if run else None, bool(run and run.gpus))

    def choose(self, linked: LinkedTrace) -> tuple[Peaks | None, str | None]:
        """The peaks and their source: the data sheet's or else the measured ones, with given figures over either."""
        peaks, source = None, None
        if linked.on_gpu:
            used = linked.trace.device(linked.gpu.track[0])
            peaks, source = datasheet(used.name, used.total_global_mem) if used else None, "data sheet"
        if not peaks and self.run_has_gpu == linked.on_gpu:
            peaks, source = self.measured, "measured"
        if self.given and (figures := self.given.model_dump(exclude_none=True, by_alias=False)):
            return (peaks or Peaks()).model_copy(update=figures), f"given, and {source}" if peaks else "given"
        return peaks, source if peaks else None
