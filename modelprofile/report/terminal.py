"""A report or a comparison as text for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..analysis.compare import Change, Comparison
from ..analysis.findings.case import duration
from ..api.report import Report, Worker
from .summary import gpu_busy_share, headline
from .text import printable

_ROWS = 8
_BAR_WIDTH = 30


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], width: int) -> Table:
    """A name and figures; the name gives way when the terminal is narrow."""
    cells = [[plain(cell) for cell in row] for row in rows]
    figures = sum(max([len(heading), *(len(row[i]) for row in cells)]) + 3 for i, heading in enumerate(headings) if i)
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    result.add_column(headings[0], no_wrap=True, max_width=max(12, width - figures - 1))
    for heading in headings[1:]:
        result.add_column(heading, justify="right", no_wrap=True)
    for row in cells:
        result.add_row(*row)
    return result


def show_report(report: Report, console: Console) -> None:
    console.print(plain(report.name, "bold") + plain(f" on {report.device}" if report.device else ""))
    _show_benchmark(report, console)
    _show_verdict(report, console)
    if report.workers:
        slowest = max(report.workers, key=lambda worker: worker.breakdown.compute_us)
        if len(report.workers) > 1:
            _show_ranks(report, console)
        _show_breakdown(slowest, f" on rank {slowest.rank}" if len(report.workers) > 1 else "", console)
        _show_operators(slowest, console)


def _show_benchmark(report: Report, console: Console) -> None:
    if not (benchmark := report.benchmark):
        return
    latency = benchmark.latency_ms
    percentiles = "  ".join(f"{name} {duration(getattr(latency, name) * 1000)}" for name in ("p50", "p90", "p99"))
    lines = {
        "Latency": f"{percentiles}  ({benchmark.calls:,} calls{'' if benchmark.stable else ', still drifting'})",
        "Throughput": f"{benchmark.throughput:,.1f} samples/s at batch size {benchmark.batch_size}",
        "First call": duration(benchmark.first_call_ms * 1000),
    }
    if benchmark.peak_memory_mi_b is not None:
        lines["Peak memory"] = f"{benchmark.peak_memory_mi_b:,.0f} MiB"
    if benchmark.profiler_overhead is not None:
        lines["Tracing"] = (
            f"changed the step time by {benchmark.profiler_overhead:+.0%}; the figures above are untraced"
        )
    console.print()
    for name, text in lines.items():
        console.print(plain(f"{name:<13}", "dim") + plain(text))


def _show_verdict(report: Report, console: Console) -> None:
    if report.failure:
        console.print(Text("\n") + plain(f"{report.failure.reason}: ", "bold red") + plain(report.failure.message))
    elif all(finding.step_share is None for finding in report.findings):
        console.print(Text("\n") + plain(headline(report), "green"))
    for finding in report.findings:
        cost = "" if finding.step_share is None else f"{finding.step_share:.0%} of the step, "
        console.print(
            Text("\n") + plain(finding.id, "bold yellow") + f"  {cost}{finding.confidence.lower()} confidence"
        )
        for paragraph in (finding.evidence, f"Fix: {finding.fix}"):
            console.print(Text(textwrap.indent(textwrap.fill(printable(paragraph), console.width - 4), "  ")))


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
    whole = f"a traced step of {duration(worker.elapsed_us / steps)}" if steps else "the trace, which marks no steps,"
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
            for row in worker.operators[:_ROWS]
        ]
        console.print("", table(headings, rows, console.width))
    if worker.kernels:
        rows = [
            [row.name, f"{row.calls / steps:,.0f}", duration(row.gpu_us / steps), "yes" if row.tensor_cores else "no"]
            for row in worker.kernels[: _ROWS // 2]
        ]
        console.print("", table(["Kernel", f"Calls{per}", f"GPU{per}", "Tensor Cores"], rows, console.width))


def show_comparison(comparison: Comparison, console: Console) -> None:
    console.print(plain(f"A: {comparison.before}"), plain(f"B: {comparison.after}"), sep="\n")
    for caveat in comparison.caveats:
        console.print(plain(caveat, "yellow"))
    for name, change in (("Untraced p50", comparison.latency_p50), ("Traced step", comparison.step)):
        if change and change.before_us:
            span = f"{duration(change.before_us)} to {duration(change.after_us)}"
            console.print(Text(f"{name}: {span} ({change.change_us / change.before_us:+.1%})", "bold"))
    sections = {
        "Time category": comparison.categories,
        f"Operator (self {comparison.operator_time})": comparison.operators,
        "Kernel": comparison.kernels,
    }
    for heading, changes in sections.items():
        if changes:
            console.print("", table((heading, "A", "B", "Change"), map(_change_row, changes[:_ROWS]), console.width))


def _change_row(change: Change) -> list[str]:
    sides = (duration(time) if time else "-" for time in (change.before_us, change.after_us))
    return [change.name, *sides, f"{'+' if change.change_us > 0 else ''}{duration(change.change_us)}"]
