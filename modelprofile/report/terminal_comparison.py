"""A comparison or a ranking as text for a terminal."""

from rich.console import Console
from rich.text import Text

from ..analysis.compare import Change, Comparison
from ..analysis.ranking import Ranking
from ..analysis.wording import duration
from .terminal_text import MOST_ROWS, plain, table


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
            console.print(
                "", table((heading, "A", "B", "Change"), map(_change_row, changes[:MOST_ROWS]), console.width)
            )


def _change_row(change: Change) -> list[str]:
    sides = (duration(time) if time else "-" for time in (change.before_us, change.after_us))
    return [change.name, *sides, f"{'+' if change.change_us > 0 else ''}{duration(change.change_us)}"]


def show_ranking(ranking: Ranking, console: Console) -> None:
    console.print(Text(f"Ranked by {ranking.ranked_by}, the best first", "bold"))
    for caveat in ranking.caveats:
        console.print(plain(caveat, "yellow"))
    formats = {
        "device": ("Device", "{}"),
        "step_ms": ("Step, ms", "{:,.4g}"),
        "throughput": ("Samples/s", "{:,.1f}"),
        "cost_per_million": ("Cost/million", "{:.3g}"),
        "tuned_throughput": ("Tuned samples/s", "{:,.1f}"),
        "tuned_cost_per_million": ("Tuned cost", "{:.3g}"),
    }
    shown = {field: column for field, column in formats.items() if any(getattr(run, field) for run in ranking.runs)}
    rows = (
        [
            run.name,
            *(form.format(value) if (value := getattr(run, field)) else "-" for field, (_, form) in shown.items()),
        ]
        for run in ranking.runs
    )
    console.print("", table(["Run", *(heading for heading, _ in shown.values())], rows, console.width))
