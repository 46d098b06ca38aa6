"""Text and tables for a terminal, in which nothing is read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import printable

MOST_ROWS = 8


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def show_lines(lines: dict[str, str], console: Console) -> None:
    console.print()
    for name, text in lines.items():
        console.print(plain(f"{name:<13}", "dim") + plain(text))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], width: int, *, wrap: bool = False) -> Table:
    """A name and figures. When the terminal is narrow, the name is cut or wrapped."""
    cells = [[plain(cell) for cell in row] for row in rows]
    figures = sum(max([len(heading), *(len(row[i]) for row in cells)]) + 3 for i, heading in enumerate(headings) if i)
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    result.add_column(
        headings[0], no_wrap=not wrap, overflow="fold" if wrap else "ellipsis", max_width=max(12, width - figures - 1)
    )
    for heading in headings[1:]:
        result.add_column(heading, justify="right", no_wrap=True)
    for row in cells:
        result.add_row(*row)
    return result
