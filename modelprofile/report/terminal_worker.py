"""One worker's tables as text for a terminal."""

from rich.console import Console
from rich.text import Text

from ..analysis.wording import counted, duration, quantity
from ..api.report import Breakdown, Operator, Report, Worker
from .terminal_run import show_memory
from .terminal_text import MOST_ROWS, plain, show_bars, show_lines, table
from .verdict import describe_roofline

_FEW_ROWS = 3


def show_worker(worker: Worker, report: Report, console: Console) -> None:
    _show_breakdowns(worker, f" on rank {worker.rank}" if len(report.workers) > 1 else "", console)
    show_lines(describe_roofline(worker, report), console)
    show_operators(worker, MOST_ROWS, console)
    _show_kernels(worker, console)
    show_collectives(worker, _FEW_ROWS, console)
    _show_origins(worker, console)
    _show_idle_stretches(worker, console)
    show_memory(worker, report, console)


def show_operators(worker: Worker, most: int, console: Console) -> None:
    steps, on_gpu = len(worker.steps) or 1, worker.gpu_busy_us is not None

    def cells(row: Operator) -> dict[str, str]:
        return {
            "Operator": f"{row.name} (label)" if row.label else row.name,
            f"Calls{_per(worker)}": _whole(row.calls / steps),
            f"Self GPU{_per(worker)}": duration((row.self_gpu_us or 0) / steps) if on_gpu else "",
            f"Self CPU{_per(worker)}": duration(row.self_cpu_us / steps),
            "TFLOP/s": "" if row.tflops is None else f"{row.tflops:.3g}",
            "GB/s": "" if row.gb_per_second is None else _whole(row.gb_per_second),
            "Bound": (row.bound or "").lower(),
            "Of roof": "" if row.roof_share is None else f"{row.roof_share:.0%}",
        }

    _show_table([cells(row) for row in worker.operators[:most]], console)


def show_collectives(worker: Worker, most: int, console: Console) -> None:
    steps = len(worker.steps) or 1
    rows = [
        {
            "Collective": row.name,
            "Size": quantity(row.bytes, "B") if row.bytes else "",
            f"Calls{_per(worker)}": _whole(row.calls / steps),
            f"Time{_per(worker)}": duration(row.time_us / steps),
            "Waiting": "" if row.wait_us is None else duration(row.wait_us / steps),
            "Transfer": "" if row.transfer_us is None else duration(row.transfer_us / steps),
            "Bus GB/s": "" if row.bus_gb_per_second is None else f"{row.bus_gb_per_second:.3g}",
        }
        for row in worker.collectives[:most]
    ]
    _show_table(rows, console)


def _show_breakdowns(worker: Worker, where: str, console: Console) -> None:
    steps = len(worker.steps)
    for phase in worker.phases:
        kind = counted(phase.steps, f"{phase.name.lower()} step")
        mean = f"the mean of {kind}, {duration(phase.elapsed_us / phase.steps)},"
        _show_breakdown(f"Where {mean} goes{where}", phase.breakdown, phase.elapsed_us, phase.steps, console)
    if not steps or sum(phase.steps for phase in worker.phases) < steps:
        mean = f"the mean traced step of {duration(worker.elapsed_us / (steps or 1))}"
        whole = mean if steps else "the trace, which marks no steps,"
        _show_breakdown(f"Where {whole} goes{where}", worker.breakdown, worker.elapsed_us, steps or 1, console)
    if worker.kernels_missing:
        console.print(Text("  With kernels missing, these parts do not show what the GPU did.", "yellow"))
    if worker.outside_steps_us and worker.outside_steps_us > 0.01 * worker.elapsed_us:
        work = "operator time" if worker.gpu_busy_us is None else "GPU work"
        outside = duration(worker.outside_steps_us)
        console.print(Text(f"  Another {outside} of {work} belongs to no step, and is in no table.", "dim"))


def _show_breakdown(title: str, breakdown: Breakdown, elapsed_us: float, steps: int, console: Console) -> None:
    parts = dict(sorted(breakdown.parts().items(), key=lambda part: -part[1]))
    show_bars(title, parts, elapsed_us, lambda time: duration(time / steps), console)


def _show_kernels(worker: Worker, console: Console) -> None:
    steps = len(worker.steps) or 1
    rows = [
        {
            "Kernel": row.name,
            f"Calls{_per(worker)}": _whole(row.calls / steps),
            f"GPU{_per(worker)}": duration(row.gpu_us / steps),
            "Tensor Cores": {True: "yes", False: "no", None: "unknown"}[row.tensor_cores],
        }
        for row in worker.kernels[: MOST_ROWS // 2]
    ]
    _show_table(rows, console)


def _show_origins(worker: Worker, console: Console) -> None:
    steps = len(worker.steps) or 1
    heading = f"Its operators, {'CPU' if worker.gpu_busy_us is None else 'GPU'}{_per(worker)}"
    for name, costs in (("Module", worker.modules), ("Source", worker.source_lines)):
        rows = [
            {
                name: row.name,
                heading: duration((row.self_cpu_us if row.self_gpu_us is None else row.self_gpu_us) / steps),
            }
            for row in costs[: MOST_ROWS // 2]
        ]
        _show_table(rows, console, wrap=True)


def _show_idle_stretches(worker: Worker, console: Console) -> None:
    step_us = worker.elapsed_us / (len(worker.steps) or 1)
    stretches = [each for each in worker.idle_stretches[:_FEW_ROWS] if each.duration_us >= 0.02 * step_us]
    if stretches:
        console.print(Text("\nLongest idle stretches", "bold"))
    for each in stretches:
        place = f"at {duration(each.start_us)}" if each.step is None else f"in step {each.step}"
        host = ", ".join(f"in {name}" for name in (each.host, each.function) if name)
        doing = host or (f"in no operator, after {each.after}" if each.after else "in no operator")
        line = plain(f"  {duration(each.duration_us):>9} {place}: {each.cause.lower()}, {doing}")
        console.print(line, no_wrap=True, overflow="ellipsis")


def _show_table(rows: list[dict[str, str]], console: Console, *, wrap: bool = False) -> None:
    """Without the columns that are empty."""
    if rows:
        first, *others = rows[0]
        headings = [first, *(heading for heading in others if any(row[heading] for row in rows))]
        console.print("", table(headings, ([row[it] for it in headings] for row in rows), console.width, wrap=wrap))


def _per(worker: Worker) -> str:
    return "/step" if worker.steps else ""


def _whole(number: float) -> str:
    return f"{number:,.0f}" if number >= 1 else f"{number:.2g}"
