"""What a report comes to, in a word and in sentences."""

from collections import defaultdict

from ..analysis.findings.case import WORTH_FIXING
from ..analysis.findings.run import describe_stall
from ..analysis.wording import duration, quantity
from ..api.peaks import PRECISIONS, Peaks
from ..api.report import Report, Worker
from ..api.text import shorten

HEALTHY = "Compute"
_LEAST_TRACED_SHARE = 0.5
_LONGEST_EXIT_SECONDS = 5


def bottleneck(report: Report) -> str | None:
    if report.findings:
        return report.findings[0].id
    if _unaccounted(report):
        return "Inconclusive"
    if not report.workers:
        return None
    return "Compiling" if compiling_share(report) >= WORTH_FIXING else HEALTHY


def diagnosis(report: Report) -> str | None:
    if report.findings:
        return f"{report.findings[0].id}: {report.findings[0].evidence} {report.findings[0].fix}"
    if doubt := _unaccounted(report):
        return f"Inconclusive: {doubt}"
    if bottleneck(report) == "Compiling":
        return (
            f"Compiling takes {compiling_share(report):.0%} of the traced time. Trace later steps; if it goes on, "
            "TORCH_LOGS=recompiles says why."
        )
    return f"No bottleneck found{_extent(report)}.{_costliest(report)}" if report.workers else None


def compiling_share(report: Report) -> float:
    return max((it.breakdown.compiling_us or 0) / (it.elapsed_us or 1) for it in report.workers)


def _unaccounted(report: Report) -> str | None:
    """Why a run without findings cannot be called healthy."""
    if report.failure or not (steps := report.watched_steps):
        return None
    if not report.workers:
        return "no step was traced, so what a usual step spends its time on is not known."
    if sum(stall.share for stall in steps.stalls if not stall.every_steps) >= WORTH_FIXING:
        stall = next(stall for stall in steps.stalls if not stall.every_steps)
        advice = "" if report.watch and report.watch.saw_the_end else " Watch for longer to see whether that repeats."
        return describe_stall(stall) + advice
    if steps.ending_seconds > max(_LONGEST_EXIT_SECONDS, steps.seconds / 2):
        after = duration(steps.ending_seconds * 1e6)
        return f"the steps show no fault, but {after} came after the last one. The flame graph shows on what."
    traced_ms = max(worker.elapsed_us / (len(worker.steps) or 1) for worker in report.workers) / 1000
    if traced_ms < _LEAST_TRACED_SHARE * steps.usual_step_ms:
        covered = traced_ms / steps.usual_step_ms
        return f"the traced steps cover only {covered:.0%} of a usual step. The flame graph shows the rest."
    return None


def _extent(report: Report) -> str:
    if steps := report.watched_steps:
        return f" in the {duration(steps.seconds * 1e6)} of steps that were watched"
    return "" if report.environment and report.environment.step_source == "Calls" else " in the traced time"


def operator_shares(report: Report) -> dict[str, float]:
    """Of GPU time where there is any, else of operators' self time; the largest first. A label is no operator."""
    costs: defaultdict[str, float] = defaultdict(float)
    total = 0.0
    for worker in report.representative_workers:
        rows = [row for row in worker.operators if not row.label]
        for row in rows:
            costs[row.name] += row.self_cpu_us if row.self_gpu_us is None else row.self_gpu_us
        on_gpu = max(sum(it.gpu_us for it in worker.kernels), sum(row.self_gpu_us or 0 for row in worker.operators))
        total += on_gpu or sum(row.self_cpu_us for row in rows)
    return {name: time / total for name, time in sorted(costs.items(), key=lambda item: -item[1]) if time}


def _costliest(report: Report) -> str:
    """Kernels that a graph launches belong to no operator, so there one of them may be the costliest thing."""
    shares, worker = operator_shares(report), report.representative_workers[0]
    if worker.kernels and sum(shares.values()) < 0.5 and (total := sum(it.gpu_us for it in worker.kernels)):
        kernel = worker.kernels[0]
        return f" The costliest kernel is {shorten(kernel.name, 80)}, with {kernel.gpu_us / total:.0%} of kernel time."
    whole = "operator" if worker.gpu_busy_us is None else "GPU"
    for name, share in shares.items():
        return f" The costliest operator is {shorten(name, 80)}, with {share:.0%} of {whole} time."
    return ""


def describe_roofline(worker: Worker, report: Report) -> dict[str, str]:
    """Lines by their headings. They always say which peaks were used, and how much of the time they cover."""
    if not (roofline := worker.roofline):
        needs = "the shapes of the operators that have the time" if worker.is_complete else "a complete trace"
        return {"Roofline": f"none; it needs {needs}"}
    steps, whole = len(worker.steps) or 1, "step" if worker.steps else "trace"
    elapsed = worker.elapsed_us / steps
    elapsed = min(elapsed, report.untraced_step_us or elapsed) if worker.steps else elapsed
    lines = {}
    if roofline.flops_utilisation is not None:
        flops = quantity(roofline.matrix_flops / steps, "FLOP")
        lines["MFU"] = f"{roofline.flops_utilisation:.1%} of the peak, from {flops} a {whole} in matrix operations"
    if roofline.floor_us is not None:
        lines["Floor"] = f"{duration(roofline.floor_us / steps)} at the peaks, against a {whole} of {duration(elapsed)}"
    lines["Modelled"] = f"{roofline.modelled_share:.0%} of compute time has known FLOPs and bytes"
    lines["Peaks"] = (
        f"{_describe_peaks(roofline.peaks)} ({roofline.peaks_source})"
        if roofline.peaks
        else "not known for this device; give them with --peak-tflops and --peak-bandwidth, or spec.peaks"
    )
    return lines


def _describe_peaks(peaks: Peaks) -> str:
    rates = ", ".join(f"{name} {value:.4g}" for name in PRECISIONS if (value := peaks.tflops(name)))
    memory = f"{peaks.memory_gb_per_second:,.4g} GB/s" if peaks.memory_gb_per_second else ""
    return "; ".join(filter(None, (rates and f"{rates} TFLOP/s", memory)))
