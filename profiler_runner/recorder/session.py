"""One recording from start to end: load, first call, benchmark, trace."""

import traceback
import warnings
from functools import partial

from .benchmark import measure, time_calls
from .failure import RecordingError, failing_as
from .scratch import Recording, Scratch, save


def record(scratch: Scratch) -> int:
    recording = Recording()
    try:
        with failing_as("WorkloadFailed", "The workload failed", "Its log has the traceback."):
            _record(scratch, recording)
        recording.complete = True
    except RecordingError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        recording.failure = {"reason": error.reason, "message": str(error)}
    save(scratch.recording, recording)
    return 0 if recording.complete else 1


def _record(scratch: Scratch, recording: Recording) -> None:
    plan = scratch.read_plan()
    # Hints from torch about calls that the recorder makes, on which the user cannot act.
    warnings.filterwarnings("ignore", message=".*(Profiler clears events|Failed to initialize NumPy|with_modules)")
    with failing_as("WorkloadFailed", "torch could not be imported", "Use an image that has torch."):
        import torch
    from .device import choose_device, describe_environment, peak_memory_mib
    from .inputs import batch_size, describe_inputs, make_input
    from .models import load_model
    from .tracing import record_traces

    device = choose_device(plan)
    recording.environment = describe_environment(device, plan)
    save(scratch.recording, recording)
    print(f"Loading {plan.path or plan.factory} on {recording.environment['device']}")
    torch.manual_seed(0)
    model = load_model(plan, device)

    with torch.no_grad():
        rejected = f"The model rejected its inputs ({describe_inputs(plan.inputs)})"
        with failing_as("InvalidInput", rejected, "Correct their number, order, dtype or shape."):
            inputs = [make_input(description, device) for description in plan.inputs]
            launch = partial(model, *inputs)

            def launch_and_wait() -> None:
                launch()
                torch.cuda.synchronize()

            if device.type == "cuda":
                torch.cuda.synchronize()
            call = launch_and_wait if device.type == "cuda" else launch
            first_call_ms = 1000 * time_calls(call, 1).seconds

        print(f"First call took {first_call_ms:.1f} ms; warming up and timing")
        timing = measure(call, batch_size(inputs), plan.duration_seconds, plan.requests)
        recording.benchmark = {**timing, "firstCallMs": first_call_ms, "peakMemoryMiB": peak_memory_mib(device)}
        save(scratch.recording, recording)

        print(f"p50 is {timing['latencyMs']['p50']:.3f} ms over {timing['calls']} calls; tracing")
        record_traces(launch, device, plan.profiler, scratch.traces)
