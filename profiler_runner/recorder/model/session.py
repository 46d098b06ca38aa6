"""One rank's recording from start to end: load, first call, benchmark, trace."""

import os
import sys
import traceback

from ..contract import Reason
from ..failure import RecordingError, failing_as
from ..scratch import Scratch


def record(scratch: Scratch) -> int:
    plan = scratch.read_plan()
    is_rank = "LOCAL_RANK" in os.environ and plan.model.mode == "Training"
    rank = int(os.environ["RANK"]) if is_rank else plan.node
    recording = scratch.new_recording(rank, int(os.environ["LOCAL_WORLD_SIZE"]) if is_rank else 1)
    try:
        with failing_as(Reason.WORKLOAD_FAILED, "torch could not be imported", "Use an image that has torch."):
            from .measurement import measure_and_trace
        with failing_as(Reason.WORKLOAD_FAILED, "The workload failed", "Its log has the traceback."):
            measure_and_trace(scratch, plan, recording, int(os.environ["LOCAL_RANK"]) if is_rank else None)
        recording.complete = True
    except RecordingError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        error.record_in(recording)
        if "torch" in sys.modules:
            from ..out_of_memory import add_evidence

            add_evidence(error, error.__cause__, scratch, recording.worker).record_in(recording)
    scratch.save_recording(recording)
    return 0 if recording.complete else 1
