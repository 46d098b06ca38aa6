"""A comparison or a ranking as sentences and tables, which the terminal, Markdown and the page all show."""

from dataclasses import dataclass, field
from typing import Literal

from ..analysis.compare import Change, Comparison
from ..analysis.figures import LATENCIES, Figure, FigureName, Verdict
from ..analysis.ranking import Ranking
from ..analysis.trend import Trend
from ..analysis.wording import duration

_LABELS: dict[FigureName, str] = {
    "throughput": "Throughput",
    "p50": "Untraced p50",
    "p99": "Untraced p99",
    "memory": "Peak memory",
    "step": "Traced step",
}
_VERDICTS = {"Better": "better", "Worse": "worse", "WithinNoise": "within noise", None: "noise not known"}
_NOUNS = {"throughput": "throughput", "p50": "p50", "p99": "p99", "memory": "memory", "step": "the traced step"}
_STANDING = {
    "device": ("Device", "{}"),
    "step_ms": ("Step, ms", "{:,.4g}"),
    "throughput": ("Samples/s", "{:,.1f}"),
    "cost_per_million": ("Cost/million", "{:.3g}"),
    "tuned_throughput": ("Tuned samples/s", "{:,.1f}"),
    "tuned_cost_per_million": ("Tuned cost", "{:.3g}"),
}


@dataclass
class Cell:
    text: str
    verdict: Verdict | None = None
    is_foreign: bool = False
    """A name from a trace or from the user."""


@dataclass
class Table:
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    kind: Literal["Figures", "Runs", "Changes"]


@dataclass
class ComparisonText:
    headline: str
    verdict: Verdict | None
    names: dict[str, str] = field(default_factory=dict)
    """Of the runs, by their letters."""
    caveats: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def describe(result: Comparison | Ranking) -> ComparisonText:
    return _describe_pair(result) if isinstance(result, Comparison) else _describe_many(result)


def label(name: FigureName, per_sample: bool) -> str:
    return _LABELS[name] + (", a sample" if per_sample and name in LATENCIES else "")


def trend_figures(trend: Trend) -> list[FigureName]:
    present = {figure.name for run in trend.runs for figure in run.figures}
    return [name for name in _LABELS if name in present and (name != "step" or "p50" not in present)]


def _describe_pair(comparison: Comparison) -> ComparisonText:
    unit = "sample" if comparison.per_sample else "step"
    changes = {
        "Time category": comparison.categories,
        f"Operator (self {comparison.operator_time})": comparison.operators,
        "Kernel": comparison.kernels,
    }
    tables = [_figure_table(("A", "B"), comparison.figures, comparison.per_sample)]
    tables += [
        Table(f"Traced time of a {unit}", [heading, "A", "B", "Change", ""], list(map(_change_row, rows)), "Changes")
        for heading, rows in changes.items()
        if rows
    ]
    names = {"A": comparison.before, "B": comparison.after}
    return ComparisonText(*_headline("B", "A", comparison.figures), names, comparison.caveats, tables)


def _describe_many(ranking: Ranking) -> ComparisonText:
    shown = {name: column for name, column in _STANDING.items() if any(getattr(run, name) for run in ranking.runs)}
    rows = [
        [Cell(run.name, is_foreign=True)]
        + [
            Cell(form.format(value), is_foreign=name == "device") if (value := getattr(run, name)) else Cell("-")
            for name, (_, form) in shown.items()
        ]
        for run in ranking.runs
    ]
    title = f"Ranked by {ranking.ranked_by}, the best first"
    ranked = Table(title, ["Run", *(heading for heading, _ in shown.values())], rows, "Runs")
    if not (trend := ranking.trend):
        return ComparisonText(f"{len(rows)} runs.", None, caveats=ranking.caveats, tables=[ranked])
    tables = [_figure_table(("First", "Last"), trend.overall, trend.per_sample), _trend_table(trend), ranked]
    headline = _headline(f"The last of {len(rows)} runs", "the first", trend.overall)
    return ComparisonText(*headline, caveats=ranking.caveats, tables=tables)


def _headline(after: str, before: str, figures: list[Figure]) -> tuple[str, Verdict | None]:
    compared = [each for each in figures if each.change_percent is not None]
    # Tracing slows a step, so that speaks only for runs without other times.
    if any(each.name == "p50" for each in compared):
        compared = [each for each in compared if each.name != "step"]
    clauses = {
        verdict: ", ".join(f"{_NOUNS[it.name]} ({it.change_percent:+.1f}%)" for it in compared if it.verdict == verdict)
        for verdict in ("Worse", "Better")
    }
    if said := " and ".join(f"{verdict.lower()} in {text}" for verdict, text in clauses.items() if text):
        return f"{after} is {said}, beyond noise.", "Worse" if clauses["Worse"] else "Better"
    if not (judged := [_NOUNS[each.name] for each in compared if each.verdict and each.name != "memory"]):
        return f"{after} may differ from {before} by chance: the runs do not show their noise.", None
    return f"{after} is within noise of {before} in {', '.join(judged)}.", "WithinNoise"


def _figure_table(sides: tuple[str, str], figures: list[Figure], per_sample: bool) -> Table:
    def row(figure: Figure) -> list[Cell]:
        cells = [
            label(figure.name, per_sample),
            _amount(figure.name, figure.before),
            _amount(figure.name, figure.after),
        ]
        if figure.change_percent is None:
            return list(map(Cell, (*cells, "-", "-", "")))
        noise = "-" if figure.noise_percent is None else f"{figure.noise_percent:.0f}%"
        change = Cell(f"{figure.change_percent:+.1f}%", figure.verdict)
        return [*map(Cell, cells), change, Cell(noise), Cell(_VERDICTS[figure.verdict], figure.verdict)]

    return Table("", ["", *sides, "Change", "Noise", ""], list(map(row, figures)), "Figures")


def _trend_table(trend: Trend) -> Table:
    names = trend_figures(trend)

    def cell(figure: Figure | None) -> Cell:
        if not figure or figure.after is None:
            return Cell("-")
        change = f" ({figure.change_percent:+.0f}%)" if figure.verdict in ("Better", "Worse") else ""
        return Cell(_amount(figure.name, figure.after) + change, figure.verdict)

    rows = [
        [Cell(run.name, is_foreign=True), *(cell({it.name: it for it in run.figures}.get(name)) for name in names)]
        for run in trend.runs
    ]
    title = "The oldest first, with each change from the run before that is beyond noise"
    return Table(title, ["Run", *(label(name, trend.per_sample) for name in names)], rows, "Runs")


def _amount(name: FigureName, value: float | None) -> str:
    if value is None:
        return "-"
    if name == "throughput":
        return f"{value:,.0f}/s" if value >= 1000 else f"{value:.4g}/s"
    return f"{value:,.0f} MiB" if name == "memory" else duration(1000 * value)


def _change_row(change: Change) -> list[Cell]:
    sides = (Cell(duration(time) if time else "-") for time in (change.before_us, change.after_us))
    verdict: Verdict | None = ("Worse" if change.change_us > 0 else "Better") if change.beyond_noise else None
    amount = Cell(f"{'+' if change.change_us > 0 else ''}{duration(change.change_us)}", verdict)
    return [Cell(change.name, is_foreign=True), *sides, amount, Cell(_VERDICTS[verdict] if verdict else "", verdict)]
