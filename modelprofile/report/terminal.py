"""A report as text for a terminal."""

import textwrap

from rich.console import Console
from rich.text import Text

from ..analysis.wording import duration
from ..api.report import Report, Worker
from .coverage import describe_batch_size, describe_contents, describe_coverage
from .spread import MOST_RANKS_LISTED, find_spreads
from .summary import describe_steps, gpu_busy_share
from .terminal_run import show_run
from .terminal_text import plain, show_lines, table
from .terminal_tuning import show_tuning
from .terminal_worker import show_collectives, show_operators, show_worker
from .text import printable
from .verdict import HEALTHY, bottleneck, describe_roofline, diagnosis


def show_report(report: Report, console: Console) -> None:
    console.print(plain(report.name, "bold") + plain(f" on {report.device}" if report.device else ""))
    for line in filter(None, (describe_steps(report), describe_contents(report), describe_coverage(report))):
        console.print(plain(line, "dim"))
    _show_benchmark(report, console)
    _show_verdict(report, console)
    show_run(report, console)
    show_tuning(report, console)
    if len(report.workers) > MOST_RANKS_LISTED:
        _show_large_job(report, console)
    elif report.workers:
        if len(report.workers) > 1:
            _show_ranks(report.workers, console)
        show_worker(max(report.workers, key=lambda worker: worker.breakdown.compute_us), report, console)


def _show_benchmark(report: Report, console: Console) -> None:
    if not (benchmark := report.benchmark):
        return
    latency = benchmark.latency_ms
    ranks = {"p50": latency.p50, "p90": latency.p90, "p99": latency.p99}
    percentiles = "  ".join(f"{name} {duration(value * 1000)}" for name, value in ranks.items() if value is not None)
    what = "steps" if report.environment and report.environment.step_source != "Calls" else "calls"
    what = "traced steps" if report.traced_only else what
    what += f", {benchmark.concurrency} at once" if benchmark.concurrency > 1 else ""
    lines = {"Latency": f"{percentiles}  ({benchmark.calls:,} {what}{'' if benchmark.stable else ', not steady'})"}
    if benchmark.throughput is not None:
        lines["Throughput"] = f"{benchmark.throughput:,.1f} samples/s at {describe_batch_size(report)}"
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
    show_lines(lines, console)


def _show_verdict(report: Report, console: Console) -> None:
    if (budget := report.budget) and not budget.passed and not report.failure:
        console.print(Text("\n") + plain(f"{budget.reason}: ", "bold red") + plain(budget.message))
    if report.failure:
        console.print(Text("\n") + plain(f"{report.failure.reason}: ", "bold red") + plain(report.failure.message))
    elif bottleneck(report) and not report.findings:
        console.print(
            Text("\n") + plain(diagnosis(report) or "", "green" if bottleneck(report) == HEALTHY else "yellow")
        )
    in_full = 2 if len(report.workers) > MOST_RANKS_LISTED else len(report.findings)
    for finding in report.findings[:in_full]:
        cost = "" if finding.step_share is None else f"could save {finding.step_share:.0%} of the time, "
        console.print(
            Text("\n") + plain(finding.id, "bold yellow") + f"  {cost}{finding.confidence.lower()} confidence"
        )
        for paragraph in (finding.evidence, f"Fix: {finding.fix}"):
            console.print(Text(textwrap.indent(textwrap.fill(printable(paragraph), console.width - 4), "  ")))
    if others := report.findings[in_full:]:
        names = (each.id if each.step_share is None else f"{each.id} ({each.step_share:.0%})" for each in others)
        console.print(Text(f"\nAlso found: {', '.join(names)}. The page and --json have their evidence.", "yellow"))
    for note in report.notes:
        console.print(Text("\n") + plain(f"Note: {note}", "yellow"))


def _show_ranks(workers: list[Worker], console: Console) -> None:
    def row(worker: Worker) -> list[str]:
        steps, parts, busy = len(worker.steps) or 1, worker.breakdown, gpu_busy_share(worker)
        times = (worker.elapsed_us, parts.compute_us, parts.communication_us, parts.data_loader_us)
        figures = [duration(time / steps) for time in times]
        name = f"{worker.name} ({worker.shown_as})" if worker.shown_as else worker.name
        return [name, str(worker.rank), *figures, "-" if busy is None else f"{busy:.0%}"]

    headings = ("Worker", "Rank", "Step", "Compute", "Comm.", "Loader", "GPU busy")
    console.print("", table(headings, map(row, workers), console.width))


def _show_large_job(report: Report, console: Console) -> None:
    """One screen, however many ranks there are."""
    rows = (
        [
            it.name,
            duration(it.least),
            str(it.least_rank),
            *map(duration, (it.median, it.p90, it.most)),
            str(it.most_rank),
        ]
        for it in find_spreads(report.workers)
    )
    headings = (f"A step, over {len(report.workers):,} ranks", "Least", "on rank", "Median", "p90", "Most", "on rank")
    console.print("", table(headings, rows, console.width))
    typical, *others = report.shown_workers
    if odd := [worker for worker in others if worker.shown_as]:
        _show_ranks([typical, *odd[:3]], console)
    console.print(Text(f"\nOn rank {typical.rank}{', which is typical' if typical.shown_as else ''}", "bold"), end="")
    show_lines(describe_roofline(typical, report), console)
    show_operators(typical, 3, console)
    show_collectives(typical, 1, console)
