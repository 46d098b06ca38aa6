"""A model's three stages in the caller's own process, which is left as it was."""

import contextlib
import os
import random
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from modelprofile.api.report import Report
from modelprofile.api.run import Request, RunError
from modelprofile.api.status import Reason

from .node_output import NodeOutput
from .prepare import make_plan, prove_writable
from .publish import publish
from .recorder import contract
from .recorder.failure import RecordingError, failing_as
from .recorder.model.arguments import example_arguments
from .recorder.model.copies import own_copy
from .recorder.model.inputs import Inputs
from .recorder.model.measurement import measure_workload
from .recorder.model.workload import Workload
from .recorder.scratch import Scratch, save
from .recorder.tuning.outputs import call_on_copies


def profile_here(request: Request, model: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[Report, str]:
    if torch._C._autograd._profiler_enabled():
        raise RunError(Reason.WORKLOAD_FAILED, "torch's profiler is running already. Call profile() outside it.")
    assert request.model
    if not isinstance(model, torch.nn.Module) and torch.is_grad_enabled():
        model = torch.enable_grad()(model)  # A function runs as its caller would run it, and may call backward().
    device, scratch = _device_of(model, inputs, named), Scratch(request.scratch)
    request.gpus = int(device.type == "cuda")
    plan = make_plan(request, contract.Model(request.model.mode))
    prove_writable(request)
    recording = scratch.new_recording(0, 1)
    try:
        with _restoring_settings(device):
            arguments = Inputs(example_arguments(inputs, named), None, None)
            workload = Workload(_copy_of(model, plan.model), arguments, device, plan.model)
            workload.set_training(workload.is_training)
            with failing_as(contract.Reason.WORKLOAD_FAILED, "The model failed", "The traceback above has the cause."):
                measure_workload(scratch, plan, recording, workload, say=lambda _: None)
    except RecordingError as error:
        raise RunError(Reason(error.reason.value), str(error)) from error.__cause__
    if recording.benchmark and device.type == "cpu":
        recording.benchmark.peak_memory_mi_b = None  # It would be the peak of all that this process has ever done.
    recording.complete = True
    scratch.save_recording(recording)
    save(scratch.exit, contract.Exit(0))
    return publish(request, [NodeOutput(request.scratch, 0)])


def _device_of(model: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> torch.device:
    weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
    devices = {each.device for each in (*weights, *tree_leaves((inputs, named))) if isinstance(each, torch.Tensor)}
    accelerators = [device for device in devices if device.type != "cpu"]
    if len(accelerators) > 1 or any(device.type != "cuda" for device in accelerators):
        where = " and ".join(sorted(map(str, accelerators)))
        remedy = "Profile the script that uses it, with `modelprofile run`."
        raise RunError(Reason.WORKLOAD_FAILED, f"profile() times a CPU or one CUDA device, not {where}. {remedy}")
    if not accelerators and not isinstance(model, torch.nn.Module) and torch.cuda.is_initialized():
        # A function may move its inputs to a GPU, whose work has to be waited for.
        gpu, allocations = torch.device("cuda", torch.cuda.current_device()), "allocation.all.allocated"
        before = torch.cuda.memory_stats().get(allocations)
        with _restoring_settings(gpu):
            call_on_copies(model, list(inputs), **named)
        accelerators = [gpu] if torch.cuda.memory_stats().get(allocations) != before else []
    return next(iter(accelerators), torch.device("cpu"))


def _copy_of(model: Any, settings: contract.Model) -> Any:
    if not isinstance(model, torch.nn.Module):
        return model
    remedy = "To profile the model itself, give a function that calls it, as in profile(lambda x: model(x), x)."
    with failing_as(contract.Reason.MODEL_LOAD_FAILED, "The model could not be copied", remedy):
        copy = own_copy(model)
    for (name, old), new in zip(model.named_modules(), copy.modules(), strict=True):
        # A copy drops what compile() made, and a closure in place of forward() still runs the caller's module.
        if vars(old).get("_compiled_call_impl") or vars(old).get("forward", old) is vars(new).get("forward"):
            problem = f"{name or 'The model'} was compiled in place or has a replaced forward, which a copy loses."
            raise RecordingError(contract.Reason.MODEL_LOAD_FAILED, f"{problem} {remedy}")
    if settings.mode == "Training":
        for weight in copy.parameters():
            weight.data = weight.data.clone()
    return copy


@contextlib.contextmanager
def _restoring_settings(device: torch.device) -> Iterator[None]:
    on_gpu, python_state = device.type == "cuda", random.getstate()
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, python_state)
        stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count()) if on_gpu else []))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(warnings.catch_warnings())
        if on_gpu:
            stack.enter_context(torch.cuda.device(device))
        if "KINETO_LOG_LEVEL" not in os.environ:  # Otherwise it announces each stage.
            os.environ["KINETO_LOG_LEVEL"] = "99"
            stack.callback(os.environ.pop, "KINETO_LOG_LEVEL")
        yield
