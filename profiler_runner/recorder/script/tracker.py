"""One process's recording: who is filling it, and how it ends."""

import contextlib
import functools
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import ParamSpec

import torch
import torch.distributed as distributed
from torch._C._dynamo.eval_frame import set_eval_frame
from torch.utils.data import get_worker_info

from ..contract import Plan, Reason, Recording, StepSource
from ..device import describe_device, require_gpu_if_asked
from ..failure import RecordingError, explain
from ..out_of_memory import add_evidence
from ..scratch import Scratch
from ..tracing import traces_of
from .command import digest, without_paths
from .imports import never_compiled
from .startup import await_stop

Arguments = ParamSpec("Arguments")
# A later one takes over from an earlier one.
_PRECEDENCE: tuple[StepSource | None, ...] = (None, "Window", "Forward", "Optimizer", "OwnProfiler")


class Tracker:
    def __init__(self, scratch: Scratch, plan: Plan) -> None:
        self.scratch, self.plan, self.script = scratch, plan, plan.script
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._recording: Recording | None = None
        self._source: StepSource | None = None
        self._weights_device: torch.device | None = None
        self._is_done = False
        self._cancel: Callable[[], object] = lambda: None

    @property
    def source(self) -> StepSource | None:
        return self._source

    @property
    def is_done(self) -> bool:
        return self._is_done

    @property
    def has_recording(self) -> bool:
        return self._recording is not None

    @property
    def recording(self) -> Recording:
        if not self._recording:
            in_group = distributed.is_available() and distributed.is_initialized()
            rank = distributed.get_rank() if in_group else int(os.environ.get("RANK", self.plan.node))
            local_ranks = distributed.get_world_size() // self.plan.nodes if in_group else 1
            self._recording = self.scratch.new_recording(rank, int(os.environ.get("LOCAL_WORLD_SIZE", local_ranks)))
        return self._recording

    @property
    def device(self) -> torch.device:
        """Where the weights are; a script can use cuda:1 without ever making it the current device."""
        if not torch.cuda.is_initialized():
            return torch.device("cpu")
        return self._weights_device or torch.device("cuda", torch.cuda.current_device())

    def guarded(self, action: Callable[Arguments, object]) -> Callable[Arguments, None]:
        """All our code that runs inside the script goes through this, so that no error of ours reaches it."""

        @functools.wraps(action)
        @never_compiled
        def guard(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
            if self._is_done:
                return
            compiler = set_eval_frame(None)
            try:
                action(*arguments, **options)
            except Exception as error:
                self._give_up(error)
            finally:
                set_eval_frame(compiler)

        return guard

    def accepts(self, source: StepSource) -> bool:
        takes_over = _PRECEDENCE.index(source) >= _PRECEDENCE.index(self._source)
        return takes_over and not self._is_done and get_worker_info() is None

    def begin(self, source: StepSource, counted: str | None = None, weights: Iterable[torch.Tensor] = ()) -> None:
        """Start afresh, without what an earlier source had traced."""
        self.cancel()
        recording, self._source = self.recording, source
        recording.is_traced = False
        self.scratch.step_log(recording.worker).unlink(missing_ok=True)
        for trace in traces_of(self.scratch.traces, recording.worker):
            trace.unlink()
        self._weights_device = next((weight.device for weight in weights if weight.is_cuda), None)
        # On a cluster, a script that leaves its GPU unused fails for lack of kernels.
        expects_gpu = not self.plan.is_local and require_gpu_if_asked(self.plan)
        device = torch.device("cuda") if expects_gpu and not torch.cuda.is_initialized() else self.device
        environment = describe_device(recording, device, self.plan, source)
        command, batch = self.script.command, f", batch size {self.script.batch_size}" if self.script.batch_size else ""
        environment.workload, environment.counted = f"Script with command {digest(command)}{batch}", counted
        environment.arguments = digest([*without_paths(command), batch])
        self.save()

    def on_cancel(self, action: Callable[[], object]) -> None:
        """How to stop what is under way, such as a profiler, when something else needs its place."""
        self._cancel = action

    def cancel(self) -> None:
        action, self._cancel = self._cancel, lambda: None
        action()

    def save(self) -> None:
        self.scratch.save_recording(self.recording)

    def finish(self, note: str | None = None) -> None:
        recording = self.recording
        self._is_done = recording.complete = True
        recording.notes += [note] if note else []
        recording.awaits_stop = not self.script.run_to_end or recording.failure is not None
        self.save()
        if recording.awaits_stop:
            await_stop()

    def crashed(self, error: BaseException) -> None:
        failure = explain(error, Reason.WORKLOAD_FAILED, "The script failed", "Its log has the traceback.")
        add_evidence(failure, error, self.scratch, self.recording.worker).record_in(self.recording)
        self.save()

    def exiting(self) -> None:
        self._is_done = True
        self.cancel()

    def _give_up(self, error: Exception) -> None:
        has_ended, self._is_done = self._is_done, True
        with contextlib.suppress(Exception):
            print(f"modelprofile: {''.join(traceback.format_exception(error))}", file=sys.stderr)
            self.cancel()
        if has_ended or get_worker_info():
            return
        with contextlib.suppress(Exception):
            if isinstance(error, RecordingError):
                error.record_in(self.recording)
                self.finish()
            else:
                cause = f"{type(error).__name__}: {str(error)[:200]}"
                self.finish(f"Recording stopped early, through a fault of ours and not of the script ({cause}).")
