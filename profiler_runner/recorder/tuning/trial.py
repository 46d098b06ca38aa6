"""One setting of the model in a process of its own. It answers the search's requests."""

import contextlib
import gc
import importlib.util
import sys
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from ..benchmark import time_calls
from ..contract import Recording
from ..device import choose_device, describe_device, peak_memory_mib, reset_peak_memory
from ..model.calling import make_run
from ..model.steps import TrainingStep, waiting
from ..model.workload import Workload, load_workload
from ..scratch import Scratch
from ..tracing import record_traces
from . import messages
from .candidates import applicable_changes
from .candidates.change import Subject
from .candidates.precision import in_precision
from .outputs import call_on_copies
from .reference import Reference, record_reference
from .tuned_file import TunedFile

TUNED_FILE = "tuned.py"
_SLOW_IMPORTS = ("torch._dynamo", "transformers.modeling_utils")
_COMPARING_SECONDS = 0.5
_COMPARING_LOSSY_SECONDS = 5.0
# TorchScript optimises during as many as its first 20 calls.
_WARM_UP_CALLS = 24
_WARM_UP_SECONDS = 0.3
_WARM_UP_SCRIPT_SECONDS = 3.0
_FELT_BELOW_SECONDS = 0.05


class Trial:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._plan = scratch, scratch.read_plan()
        self._device = choose_device(self._plan)
        self._compared: messages.Compared | None = None

    @cached_property
    def _workload(self) -> Workload:
        return load_workload(self._plan, self._device)

    def answer(self, request: messages.Request) -> messages.Answer:
        match request:
            case messages.AskOptions():
                return self._options()
            case messages.Write(changes, batch_size, folder):
                return self._write(changes, batch_size, Path(folder))
            case messages.Load(folder):
                return self._load(Path(folder))
            case messages.Compare():
                return self._compared or Reference.read(self._folder).judge(self._run)
            case messages.TakeTurn(seconds):
                return self._take_turn(seconds)
            case messages.Trace():
                record_traces(self._step, self._device, self._plan.profiler, self._folder, "rank0")
                return messages.Traced()

    def _options(self) -> messages.Options:
        options = [
            messages.Option(
                name=each.name,
                group=each.group,
                keeps=None if each.keeps is None else list(each.keeps),
                includes=list(each.includes),
                is_slow=each.is_slow,
                is_lossy=each.is_lossy,
                has_file=bool(each.file),
                missing=each.missing,
            )
            for each in applicable_changes(Subject(self._workload))
        ]
        inputs, libraries = self._workload.inputs, [name for name in _SLOW_IMPORTS if name in sys.modules]
        return messages.Options(options, inputs.batch_size, inputs.can_vary, bool(inputs.real_samples), libraries)

    def _write(self, names: list[str], batch_size: int, folder: Path) -> messages.Written:
        workload, subject = self._workload, Subject(self._workload)
        changes = [in_precision(workload.settings.precision, subject)] if workload.settings.precision else []
        changes += [change for change in applicable_changes(subject) if change.name in names]
        has_file = any(change.file for change in changes)
        workload.set_training(False)  # Dropout would differ by chance.
        # cuDNN keeps the first plan that it makes for a shape, so the original's must be an autotuned one too.
        with next(
            (each.setting for each in changes if each.group == "cudnn" and each.setting), contextlib.nullcontext
        )():
            seconds = _COMPARING_LOSSY_SECONDS if any(each.is_lossy for each in changes) else _COMPARING_SECONDS
            reference = record_reference(workload, batch_size, seconds, has_file)
        inputs = reference.input_sets[0]
        outputs = call_on_copies(make_run(workload, workload.model), inputs) if has_file else None
        file = TunedFile(workload, changes, inputs, outputs)
        usage = file.usage(batch_size, describe_device(Recording("", 0, 1, 0), self._device, self._plan, "Calls"))
        folder.mkdir(parents=True)
        reference.save(folder)
        (folder / TUNED_FILE).write_text(file.text(usage))
        if has_file:
            _import(folder)["export"](workload.model, inputs)
        return messages.Written(file.snippet(), usage)

    def _load(self, folder: Path) -> messages.Loaded:
        reference, tuned, self._folder = Reference.read(folder), _import(folder), folder
        inputs, has_file = reference.input_sets[0], reference.is_for_a_model_file
        model = None if has_file else self._workload.model
        self._run: Callable[..., Any] = tuned["load"](model, inputs)
        if self._plan.model.generate:
            self._run = partial(self._run, **self._workload.generation)
        self._step: Callable[[], object] = partial(self._run, *inputs)
        if self._plan.model.mode == "Training":
            # Before any step changes the weights, and without dropout.
            self._workload.set_training(False)
            self._compared = reference.judge(self._run)
            self._workload.set_training(True)
            step = TrainingStep(self._workload, self._step)
            self._step = tuned["settings"]()(step) if "settings" in tuned else step
        is_script = isinstance(model, torch.jit.ScriptModule)
        del reference, model
        vars(self).pop("_workload", None)  # The changed copy of the model is all that its user would keep.
        gc.collect()
        self._call = waiting(self._step, self._device)
        self._warm_up(_WARM_UP_SCRIPT_SECONDS if is_script else _WARM_UP_SECONDS)
        # On a GPU, a model file's runtime allocates past torch.
        memory = None if has_file and self._device.type == "cuda" else self._memory()
        self._make_room()
        return messages.Loaded(memory)

    def _warm_up(self, seconds: float) -> None:
        self._call()
        deadline = time.monotonic() + seconds
        for _ in range(_WARM_UP_CALLS):
            reset_peak_memory(self._device)  # Autotuning and recording a graph need more than later calls do.
            self._last_seconds = time_calls(self._call, 1).seconds
            if time.monotonic() > deadline:
                break

    def _take_turn(self, seconds: float) -> messages.Turn:
        if self._last_seconds < _FELT_BELOW_SECONDS or self._device.type == "cuda":
            self._call()  # The other process has just had the caches, and on a GPU the memory.
        timings = time_calls(self._call, 1, seconds)
        self._make_room()
        return messages.Turn(timings.latencies, timings.seconds)

    def _make_room(self) -> None:
        """For the other process, whose turn it is. Thread pools go on spinning for a while after their work."""
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
        for _ in range(50):
            used = time.process_time()
            time.sleep(0.005)
            if time.process_time() - used < 0.001:
                break

    def _memory(self) -> float:
        if self._device.type != "cuda":
            return peak_memory_mib(self._device)
        # A CUDA graph keeps its activations in a pool of its own, where they do not count as allocated.
        segments = torch.cuda.memory_snapshot()
        pooled = sum(each["total_size"] - each["allocated_size"] for each in segments if any(each["segment_pool_id"]))
        return peak_memory_mib(self._device) + float(pooled) / 2**20


def _import(folder: Path) -> dict[str, Any]:
    # Under a name of ours, since the model's own code may import an earlier tuned.py.
    spec = importlib.util.spec_from_file_location("modelprofile_tuned", folder / TUNED_FILE)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)
