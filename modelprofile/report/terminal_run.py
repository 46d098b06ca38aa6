"""A run's wall time and its memory as text for a terminal."""

from rich.console import Console
from rich.text import Text

from ..analysis.findings.run import describe_stall
from ..analysis.wording import duration, memory_size
from ..api.report import Report, Worker
from .coverage import fullest_memory, memory_account, time_account
from .terminal_text import plain, show_bars

_FEW = 3
_WORTH_LISTING = 0.02


def show_run(report: Report, console: Console) -> None:
    if not (steps := report.watched_steps):
        return
    parts = time_account(steps)
    title = f"Where the script's {duration(sum(parts.values()) * 1e6)} went"
    show_bars(title, parts, sum(parts.values()), lambda seconds: duration(seconds * 1e6), console)
    in_finding = " ".join(finding.evidence for finding in report.findings)
    for stall in steps.stalls[:_FEW]:
        if stall.share >= _WORTH_LISTING and describe_stall(stall) not in in_finding:
            console.print(plain(f"  {describe_stall(stall)}"))


def show_memory(worker: Worker, report: Report, console: Console) -> None:
    if not (memory := fullest_memory(worker)) or not memory.at_peak:
        return
    parts = dict(sorted(memory_account(memory, report).items(), key=lambda part: -part[1]))
    title = f"What holds {memory_size(sum(parts.values()))} of tensors at the peak on {memory.device}"
    show_bars(title, parts, sum(parts.values()), memory_size, console)
    largest = (
        f"{f'{each.count} x ' if each.count > 1 else ''}{memory_size(each.bytes)} from {each.operator or 'no operator'}"
        for each in memory.at_peak.largest[:_FEW]
    )
    console.print(Text("  Largest: ", "dim") + plain("; ".join(largest)))
