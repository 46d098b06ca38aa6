"""A report as text for a terminal."""

import textwrap

from rich.console import Console
from rich.text import Text

from ..analysis.wording import duration
from ..api.report import Report, Worker
from ..api.tuning import Candidate
from .summary import describe_steps, diagnosis, gpu_busy_share, tuning_verdict
from .terminal_text import MOST_ROWS, plain, table
from .text import printable

_BAR_WIDTH = 30


def show_report(report: Report, console: Console) -> None:
    console.print(plain(report.name, "bold") + plain(f" on {report.device}" if report.device else ""))
    if source := describe_steps(report):
        console.print(plain(source, "dim"))
    _show_benchmark(report, console)
    _show_verdict(report, console)
    _show_tuning(report, console)
    if report.workers:
        slowest = max(report.workers, key=lambda worker: worker.breakdown.compute_us)
        if len(report.workers) > 1:
            _show_ranks(report, console)
        _show_breakdown(slowest, f" on rank {slowest.rank}" if len(report.workers) > 1 else "", console)
        _show_operators(slowest, console)
        _show_origins(slowest, console)


def _show_benchmark(report: Report, console: Console) -> None:
    if not (benchmark := report.benchmark):
        return
    latency = benchmark.latency_ms
    percentiles = "  ".join(f"{name} {duration(getattr(latency, name) * 1000)}" for name in ("p50", "p90", "p99"))
    what = "steps" if report.environment and report.environment.step_source != "Calls" else "calls"
    what += f", {benchmark.concurrency} at once" if benchmark.concurrency > 1 else ""
    lines = {"Latency": f"{percentiles}  ({benchmark.calls:,} {what}{'' if benchmark.stable else ', not steady'})"}
    if benchmark.throughput is not None:
        lines["Throughput"] = f"{benchmark.throughput:,.1f} samples/s at batch size {benchmark.batch_size}"
    if benchmark.cost_per_million is not None:
        lines["Cost"] = f"{benchmark.cost_per_million:.3g} for a million samples, in the currency of pricePerHour"
    if phases := benchmark.training:
        times = {"forward": phases.forward_ms, "backward": phases.backward_ms, "optimizer": phases.optimizer_ms}
        lines["Phases"] = "  ".join(f"{name} {duration(time * 1000)}" for name, time in times.items())
    if tokens := benchmark.generation:
        first = duration(tokens.time_to_first_token_ms * 1000)
        lines["Generation"] = f"first token after {first}, {tokens.tokens_per_second:,.1f} tokens/s"
    if benchmark.first_call_ms is not None:
        lines["First call"] = duration(benchmark.first_call_ms * 1000)
    for gpu in report.hardware.gpus if report.hardware else ():
        figures = ((gpu.utilisation_percent, "% utilised"), (gpu.power_watts, " W"), (gpu.sm_clock_mhz, " MHz"))
        known = ", ".join(f"{value:.0f}{unit}" for value, unit in figures if value is not None)
        lines[f"GPU {gpu.node}/{gpu.index}" if gpu.node else f"GPU {gpu.index}"] = f"{known or 'not available'} (NVML)"
    if benchmark.peak_memory_mi_b is not None:
        lines["Peak memory"] = f"{benchmark.peak_memory_mi_b:,.0f} MiB"
    if (overhead := benchmark.profiler_overhead) is not None:
        effect = f"made the median step {overhead:.0%} longer" if overhead >= 0 else "cost less than the speed varied"
        lines["Tracing"] = f"{effect}; the figures above are untraced"
    console.print()
    for name, text in lines.items():
        console.print(plain(f"{name:<13}", "dim") + plain(text))


def _show_verdict(report: Report, console: Console) -> None:
    if report.failure:
        console.print(Text("\n") + plain(f"{report.failure.reason}: ", "bold red") + plain(report.failure.message))
    elif report.workers and all(finding.step_share is None for finding in report.findings):
        console.print(Text("\n") + plain(diagnosis(report) or "", "green"))
    for note in report.notes:
        console.print(Text("\n") + plain(note, "yellow"))
    for finding in report.findings:
        cost = "" if finding.step_share is None else f"{finding.step_share:.0%} of the step, "
        console.print(
            Text("\n") + plain(finding.id, "bold yellow") + f"  {cost}{finding.confidence.lower()} confidence"
        )
        for paragraph in (finding.evidence, f"Fix: {finding.fix}"):
            console.print(Text(textwrap.indent(textwrap.fill(printable(paragraph), console.width - 4), "  ")))


def _show_tuning(report: Report, console: Console) -> None:
    if not (tuning := report.tuning):
        return

    def row(candidate: Candidate) -> list[str]:
        if candidate.speedup is None or candidate.speedup_interval is None:
            return [f"{candidate.name}: {candidate.verdict}", "", "", "", "", "failed"]
        low, high = candidate.speedup_interval
        return [
            candidate.name,
            f"{candidate.speedup:.2f}x ({low:.2f}-{high:.2f})",
            duration((candidate.latency_p50_ms or 0) * 1000),
            f"{candidate.throughput:,.0f}",
            "-" if candidate.output_error is None else f"{candidate.output_error:.1e}",
            "best"
            if candidate == tuning.best
            else candidate.verdict.rstrip(".").lower().removesuffix(" beyond the noise"),
        ]

    headings = (
        "Setting",
        f"Speedup ({tuning.goal.lower()})",
        "p50",
        "Samples/s",
        f"Error (max {tuning.tolerance:g})",
        "",
    )
    console.print(Text("\n") + plain(tuning_verdict(report) or "", "bold"))
    console.print("", table(headings, map(row, tuning.candidates), console.width, wrap=True))
    if tuning.not_tried:
        console.print(plain(f"Not tried: {'; '.join(tuning.not_tried)}.", "yellow"))
    if (best := tuning.best) and best.code and best != tuning.candidates[0]:
        if best.cost_per_million is not None:
            console.print(plain(f"The best setting costs {best.cost_per_million:.3g} for a million samples."))
        console.print(Text("\nTo apply it, given your `model` and a list of example `inputs`, call `run` instead:\n"))
        for line in best.code.splitlines():
            console.print(plain(f"    {line}".rstrip(), "cyan"), soft_wrap=True)


def _show_ranks(report: Report, console: Console) -> None:
    def row(worker: Worker) -> list[str]:
        steps, parts, busy = len(worker.steps) or 1, worker.breakdown, gpu_busy_share(worker)
        times = (worker.elapsed_us, parts.compute_us, parts.communication_us, parts.data_loader_us)
        figures = [duration(time / steps) for time in times]
        return [worker.name, str(worker.rank), *figures, "-" if busy is None else f"{busy:.0%}"]

    headings = ("Worker", "Rank", "Step", "Compute", "Comm.", "Loader", "GPU busy")
    console.print("", table(headings, map(row, report.workers), console.width))


def _show_breakdown(worker: Worker, where: str, console: Console) -> None:
    steps = len(worker.steps)
    whole = (
        f"the mean traced step of {duration(worker.elapsed_us / steps)}"
        if steps
        else "the trace, which marks no steps,"
    )
    console.print(Text(f"\nWhere {whole} goes{where}", "bold"))
    for name, time in sorted(worker.breakdown.parts().items(), key=lambda part: -part[1]):
        if time and (share := time / worker.elapsed_us) >= 0.005:
            bar = Text(("#" if console.options.ascii_only else "█") * round(share * _BAR_WIDTH), "cyan")
            console.print(Text(f"  {name:<16}{duration(time / (steps or 1)):>9} {share:>4.0%} ") + bar)


def _show_operators(worker: Worker, console: Console) -> None:
    steps, on_gpu = len(worker.steps) or 1, worker.gpu_busy_us is not None
    per = "/step" if worker.steps else ""
    if worker.operators:
        headings = ["Operator", f"Calls{per}", *([f"Self GPU{per}"] if on_gpu else []), f"Self CPU{per}", "TFLOP/s"]
        rows = [
            [
                row.name,
                f"{row.calls / steps:,.0f}" if row.calls >= steps else f"{row.calls / steps:.2g}",
                *([duration((row.self_gpu_us or 0) / steps)] if on_gpu else []),
                duration(row.self_cpu_us / steps),
                "" if row.tflops is None else f"{row.tflops:.3g}",
            ]
            for row in worker.operators[:MOST_ROWS]
        ]
        console.print("", table(headings, rows, console.width))
    if worker.kernels:
        rows = [
            [row.name, f"{row.calls / steps:,.0f}", duration(row.gpu_us / steps), "yes" if row.tensor_cores else "no"]
            for row in worker.kernels[: MOST_ROWS // 2]
        ]
        console.print("", table(["Kernel", f"Calls{per}", f"GPU{per}", "Tensor Cores"], rows, console.width))


def _show_origins(worker: Worker, console: Console) -> None:
    steps = len(worker.steps) or 1
    heading = f"Its operators, {'CPU' if worker.gpu_busy_us is None else 'GPU'}{'/step' if worker.steps else ''}"
    for name, costs in (("Module", worker.modules), ("Source", worker.source_lines)):
        rows = [
            [row.name, duration((row.self_cpu_us if row.self_gpu_us is None else row.self_gpu_us) / steps)]
            for row in costs[: MOST_ROWS // 2]
        ]
        if rows:
            console.print("", table([name, heading], rows, console.width, wrap=True))
