"""Says how much of a run was seen, what its steps hold, and what holds its memory."""

from ..analysis.findings.run import describe_breaks
from ..analysis.wording import counted, duration
from ..api.report import Memory, Report, Worker
from ..api.watch import WatchedSteps

_BATCH_SOURCES = {"DataLoader": ", taken from the DataLoader", "Inputs": ", taken from the model's inputs"}


def describe_coverage(report: Report) -> str | None:
    """What was seen, and so what cannot be ruled out."""
    steps, benchmark = report.watched_steps, report.benchmark
    if steps and report.watch:
        seen = f"{counted(steps.count, 'step')} in {duration(steps.seconds * 1e6)}"
        if report.watch.saw_the_end:
            return f"The script was watched to its end: {seen}."
        return (
            f"Watched {seen}. What is rarer or comes later, such as a checkpoint at the end of an epoch, cannot be "
            "ruled out; benchmark.durationSeconds or script.runToEnd watches for longer."
        )
    if benchmark and not report.traced_only:
        what = "step" if report.environment and report.environment.step_source != "Calls" else "call"
        return f"Timed {counted(benchmark.calls, what)}" + (
            "." if what == "step" else " of the model alone; loading data, and the program around it, were not seen."
        )
    if not report.workers:
        return None
    first = report.workers[0]
    seen = f"{counted(len(first.steps), 'traced step')} in " if first.steps else "a trace of "
    traced = " The timings are traced ones, and tracing slows the host." if report.traced_only else ""
    seen += duration(first.elapsed_us)
    return f"Seen: {seen}.{traced} Stalls at other times, such as checkpoints, cannot be ruled out."


def time_account(steps: WatchedSteps) -> dict[str, float]:
    """Seconds that add up to the script's wall time."""
    parts = {
        "Start-up": steps.startup_seconds,
        "Usual steps": steps.usual_seconds,
        "Stalls": steps.stall_seconds,
        "Compiling": steps.compiling_seconds,
        "Tracing": steps.tracing_seconds,
        "After the steps": steps.ending_seconds,
    }
    return {name: seconds for name, seconds in parts.items() if seconds}


def describe_batch_size(report: Report) -> str:
    steps, size = report.watched_steps, report.benchmark.batch_size if report.benchmark else None
    return f"batch size {size}{_BATCH_SOURCES.get(steps.batch_size_source or '', '') if steps else ''}"


def describe_contents(report: Report) -> str | None:
    if not report.watch or not (steps := report.watch.steps):
        return None
    sentences = []
    if (passes := steps.backward_passes or 0) > 1:
        is_alone = all(each.every_steps > 1.5 for each in steps.other_optimizers)
        sentences.append(f"A step holds {passes} {'micro-batches' if is_alone else 'backward passes'}.")
    for other in steps.other_optimizers:
        if other.every_steps < 1.5:
            sentences.append(f"A second optimizer, {other.name}, steps in every step.")
        else:
            sentences.append(
                f"A second optimizer, {other.name}, steps once in every {other.every_steps:.0f} steps; those take "
                f"{duration(other.step_ms * 1000)}."
            )
    if report.watch.compiling and all(finding.id != "Recompiling" for finding in report.findings):
        sentences.append(describe_breaks(report.watch.compiling).strip())
    return " ".join(filter(None, sentences)) or None


def fullest_memory(worker: Worker) -> Memory | None:
    """That of the GPU where there is one."""
    known = (memory for memory in worker.memory if memory.at_peak)
    return max(known, key=lambda memory: (memory.device != "CPU", memory.peak_allocated_bytes), default=None)


def memory_account(memory: Memory, report: Report) -> dict[str, int]:
    """Bytes of tensors at the peak. The trace shows what its steps allocated, and the recorder what was there."""
    assert memory.at_peak
    traced, on_gpu = memory.at_peak, memory.device != "CPU"
    resident = report.resident_memory if on_gpu == bool(report.environment and report.environment.gpus) else None
    parts = {
        "Weights": resident.weights_bytes if resident else 0,
        "Gradients": traced.gradients_bytes + (resident.gradients_bytes if resident else 0),
        "Optimizer state": resident.optimizer_state_bytes if resident else 0,
        "Optimizer's scratch": traced.optimizer_bytes,
        "Activations": traced.activations_bytes,
    }
    if on_gpu:  # On a CPU the trace's total leaves out what was there before.
        parts["Other" if resident else "From before the trace"] = memory.peak_allocated_bytes - sum(parts.values())
    return {name: size for name, size in parts.items() if size > 0}
