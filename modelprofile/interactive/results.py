"""Results that print as text, draw themselves in a notebook, and give their tables as rows."""

import html
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from rich.console import Console

from ..analysis.compare import Comparison
from ..analysis.ranking import Ranking
from ..api.base import Record
from ..api.report import Finding, Report
from ..api.status import Summary
from ..report.comparison_text import describe
from ..report.markdown_comparison import render_markdown
from ..report.page import render_page
from ..report.page_comparison import render_comparison_page
from ..report.summary import headline, summarise
from ..report.terminal import show_report
from ..report.terminal_comparison import show_comparison

Row = dict[str, Any]
Table = Literal[
    "operators", "operators_by_shape", "kernels", "modules", "source_lines", "steps", "collectives", "idle_stretches"
]
_FRAME_HEIGHT = 720


class ModelProfileError(Exception):
    """The message says what happened, and what to change."""


class _Shown:
    def to_html(self) -> str:
        """One page that needs no network."""
        raise NotImplementedError

    def save(self, file: str | Path) -> None:
        """Write that page."""
        Path(file).write_text(self.to_html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a frame, so that neither the page's style nor its scripts reach the notebook.
        style, page = f"width: 100%; height: {_FRAME_HEIGHT}px; border: 0", html.escape(self.to_html())
        return f'<iframe title="ModelProfile" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


@dataclass(frozen=True, repr=False)
class Result(_Shown):
    report: Report
    """All that was found, as in report.json."""
    folder: str | None = None
    """The results folder, if one was written."""

    @property
    def verdict(self) -> str:
        return headline(self.report)

    @property
    def summary(self) -> Summary:
        """The main figures, as in a ModelProfile's status."""
        return summarise(self.report)

    @property
    def findings(self) -> list[Finding]:
        return self.report.findings

    def rows(self, table: Table | Literal["findings"] = "operators") -> list[Row]:
        """For `pandas.DataFrame`. Times are in microseconds, and what was not measured is None."""
        if table == "findings":
            return _rows(self.findings)
        _check_table(table, (*get_args(Table), "findings"))
        workers = self.report.workers if table == "steps" else self.report.shown_workers
        return [{"rank": worker.rank} | row for worker in workers for row in _rows(getattr(worker, table))]

    def to_html(self) -> str:
        return render_page(self.report)

    def __repr__(self) -> str:
        return _as_text(lambda console: show_report(self.report, console))


@dataclass(frozen=True, repr=False)
class ComparisonResult(_Shown):
    comparison: Comparison | Ranking
    """Of two results, or of more; as `modelprofile compare --json` prints it."""

    def rows(self, table: Literal["figures", "categories", "operators", "kernels", "runs"] | None = None) -> list[Row]:
        """For `pandas.DataFrame`. Two results have figures, categories, operators and kernels; more have runs."""
        tables = (
            ("runs",) if isinstance(self.comparison, Ranking) else ("figures", "categories", "operators", "kernels")
        )
        _check_table(table or tables[0], tables)
        return _rows(getattr(self.comparison, table or tables[0]))

    def to_markdown(self) -> str:
        return render_markdown(describe(self.comparison))

    def to_html(self) -> str:
        return render_comparison_page(self.comparison)

    def __repr__(self) -> str:
        return _as_text(lambda console: show_comparison(describe(self.comparison), console))


def _check_table(table: str, tables: tuple[str, ...]) -> None:
    if table not in tables:
        raise ValueError(f"there is no table {table!r}; choose one of {', '.join(tables)}")


def _rows(records: Iterable[Record]) -> list[Row]:
    """Flat: a step's breakdown becomes columns, and an operator's own lists stay in the report."""
    rows = []
    for record in records:
        values = record.model_dump(by_alias=False, exclude={"kernels", "modules", "sources"})
        breakdown = values.pop("breakdown", {})
        rows.append(values | breakdown)
    return rows


def _as_text(show: Callable[[Console], None]) -> str:
    show(Console(file=(text := io.StringIO()), width=110, highlight=False, force_jupyter=False, color_system=None))
    return text.getvalue().rstrip()
