"""Text and tables for a terminal, in which nothing is read as markup."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import printable

MOST_ROWS = 8
_BAR_WIDTH = 30


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def show_lines(lines: dict[str, str], console: Console) -> None:
    console.print()
    for name, text in lines.items():
        console.print(plain(f"{name:<13}", "dim") + plain(text))


def show_bars(
    title: str, parts: Mapping[str, float], total: float, word: Callable[[float], str], console: Console
) -> None:
    console.print(plain(""), plain(title, "bold"), sep="\n")
    width = max(16, *(len(name) + 1 for name in parts)) if parts else 0
    for name, amount in parts.items():
        if amount and (share := amount / total) >= 0.005:
            bar = Text(("#" if console.options.ascii_only else "█") * round(share * _BAR_WIDTH), "cyan")
            console.print(Text(f"  {name:<{width}}{word(amount):>9} {share:>4.0%} ") + bar)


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
