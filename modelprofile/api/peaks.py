"""The most that one device can do."""

from typing import Annotated

from pydantic import Field

from .base import Record, Settings

Rate = Annotated[float, Field(ge=1e-6, le=1e9)]
PRECISIONS = ("float64", "float32", "tfloat32", "float16", "bfloat16", "float8", "int8")


class Peaks(Record):
    """Dense peaks, without sparsity, of one GPU or of the CPU threads that one process uses."""

    float64_tflops: Rate | None = None
    """TFLOP/s of matrix products in float64."""
    float32_tflops: Rate | None = None
    """The same in float32, without TF32."""
    tfloat32_tflops: Rate | None = None
    """The same in TF32."""
    float16_tflops: Rate | None = None
    """The same in float16."""
    bfloat16_tflops: Rate | None = None
    """The same in bfloat16."""
    float8_tflops: Rate | None = None
    """The same in float8."""
    int8_tflops: Rate | None = None
    """The same in int8."""
    memory_gb_per_second: Rate | None = None
    """Memory bandwidth in GB/s, reads and writes together."""

    def tflops(self, precision: str) -> float | None:
        rate: float | None = getattr(self, f"{precision}_tflops", None)
        return rate


class GivenPeaks(Peaks, Settings):
    """One device's dense peaks for the roofline. Each replaces the data sheet's or the measured figure."""
