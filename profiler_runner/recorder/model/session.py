"""One rank's recording from start to end: load, first call, benchmark, trace."""

import os
import sys
import traceback

from ..failure import RecordingError, failing_as
from ..scratch import Scratch


def record(scratch: Scratch) -> int:
    plan = scratch.read_plan()
    is_rank = "LOCAL_RANK" in os.environ and plan.is_training
    rank = int(os.environ["RANK"]) if is_rank else plan.node
    recording = scratch.new_recording(rank, int(os.environ["LOCAL_WORLD_SIZE"]) if is_rank else 1)
    try:
        with failing_as("WorkloadFailed", "torch could not be imported", "Use an image that has torch."):
            from .measurement import measure_and_trace
        with failing_as("WorkloadFailed", "The workload failed", "Its log has the traceback."):
            measure_and_trace(scratch, plan, recording, int(os.environ["LOCAL_RANK"]) if is_rank else None)
        recording.complete = True
    except RecordingError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        recording.fail(error)
        if "torch" in sys.modules:
            from ..out_of_memory import add_evidence

            recording.fail(add_evidence(error, error.__cause__, scratch, recording.worker))
    scratch.save_recording(recording)
    return 0 if recording.complete else 1
