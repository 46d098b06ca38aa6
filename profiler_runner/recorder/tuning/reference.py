"""Inputs, and what the original makes of them, kept in a file for the processes that run a candidate."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..model.calling import make_run
from ..model.workload import Workload
from .messages import Compared
from .outputs import Sample, call_on_copies, compare, sample_generation, sample_of

_FEWEST_CALLS = 3
_MOST_REAL_SAMPLES = 512
_MOST_VALUES = 1 << 25


@dataclass
class Reference:
    input_sets: list[list[Any]]
    samples: list[Sample]
    sample_count: int
    generates: bool
    is_for_a_model_file: bool

    def save(self, folder: Path) -> None:
        torch.save(self, folder.with_suffix(".reference"))

    @staticmethod
    def read(folder: Path) -> "Reference":
        # Mapped, so that the samples do not count as the candidate's memory.
        reference: Reference = torch.load(str(folder.with_suffix(".reference")), weights_only=False, mmap=True)
        return reference

    def judge(self, run: Callable[..., Any]) -> Compared:
        pairs = zip(self.input_sets, self.samples, strict=True)
        error, agreement = compare(self.samples, [_sample(run, inputs, self.generates, old) for inputs, old in pairs])
        return Compared(error if math.isfinite(error) else None, agreement, self.sample_count)


def record_reference(workload: Workload, batch_size: int, seconds: float, is_for_a_model_file: bool) -> Reference:
    """A few batches of made-up inputs, or as many of the user's samples as `seconds` allow."""
    inputs, run, generates = workload.inputs, make_run(workload, workload.model), bool(workload.generation)
    real = min(inputs.real_samples, _MOST_REAL_SAMPLES)
    reference, deadline = Reference([], [], 0, generates, is_for_a_model_file), time.monotonic() + seconds
    values = 0
    for call in range(math.ceil(real / batch_size) or _FEWEST_CALLS):
        if call >= _FEWEST_CALLS and (time.monotonic() > deadline or values > _MOST_VALUES):
            break
        reference.input_sets.append(inputs.make(batch_size, first_sample=call * batch_size))
        reference.samples.append(sample := _sample(run, reference.input_sets[-1], generates, None))
        values += sum(map(len, sample.values.values()))
    made = len(reference.samples) * batch_size
    reference.sample_count = min(made, inputs.real_samples or made)
    return reference


def _sample(run: Callable[..., Any], inputs: list[Any], generates: bool, original: Sample | None) -> Sample:
    return sample_generation(run, inputs, original) if generates else sample_of(call_on_copies(run, inputs))
