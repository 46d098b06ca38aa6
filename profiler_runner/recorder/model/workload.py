"""A loaded model with its inputs."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ..contract import Model, Plan, Reason
from ..failure import RecordingError, failing_as
from . import hugging_face
from .arguments import described_arguments, example_arguments
from .factory import call_factory
from .inputs import Inputs
from .saved import load_saved


@dataclass
class Workload:
    model: Any
    inputs: Inputs
    device: torch.device
    settings: Model
    generation: dict[str, Any] = field(default_factory=dict)
    """Arguments of generate(), when that is what is timed."""

    @property
    def is_training(self) -> bool:
        return self.settings.mode == "Training"

    @property
    def can_convert_weights(self) -> bool:
        """Training needs float32 weights, and an exported program asserts the dtypes that it was exported with."""
        is_plain = isinstance(self.model, torch.nn.Module) and not isinstance(self.model, torch.fx.GraphModule)
        return is_plain and not self.is_training

    def describe(self) -> str:
        tokens = f", {self.generation['max_new_tokens']} new tokens" if self.generation else ""
        return f"{self.settings.mode} on {self.inputs.describe()}{tokens}"

    def set_training(self, training: bool) -> None:
        with contextlib.suppress(NotImplementedError):  # An exported program keeps the mode that it was exported in.
            if isinstance(self.model, torch.nn.Module):
                self.model.train(training)

    @contextlib.contextmanager
    def blaming_inputs(self) -> Iterator[None]:
        rejected = f"The model rejected its inputs ({self.inputs.describe()})"
        with failing_as(Reason.INVALID_INPUT, rejected, "Correct their number, order, dtype or shape."):
            yield


def load_workload(plan: Plan, device: torch.device) -> Workload:
    settings, examples = plan.model, None
    sys.path.insert(0, plan.base)
    torch.manual_seed(0)
    if settings.path:
        model, examples = load_saved(settings.path, device)
    else:
        model = call_factory(settings) if settings.factory else hugging_face.load_pretrained(settings)
    with failing_as(Reason.INVALID_INPUT, "The inputs could not be made", "Correct model.inputs."):
        if settings.inputs or settings.hugging_face:
            arguments = described_arguments(settings.inputs or hugging_face.suitable_inputs(model, settings), model)
        elif examples:
            arguments = example_arguments(*examples)
        else:
            raise RecordingError(Reason.INVALID_SPEC, f"{settings.path} has no example inputs. Set model.inputs.")
    generation = hugging_face.generation_options(model, settings.generate) if settings.generate else {}
    workload = Workload(model, Inputs(arguments, settings.batch_size, device), device, settings, generation)
    with failing_as(Reason.MODEL_LOAD_FAILED, f"The model could not be moved to {device}", "See the log."):
        # Converted on the way, since it may not fit as saved.
        if workload.can_convert_weights and settings.precision in ("bfloat16", "float16"):
            workload.model = model.to(device, getattr(torch, str(settings.precision)))
        elif isinstance(model, torch.nn.Module):
            workload.model = model.to(device)
    workload.set_training(workload.is_training)
    return workload
