"""A comparison or a ranking as text for a terminal."""

from rich.console import Console

from .comparison_text import ComparisonText
from .terminal_text import MOST_ROWS, plain, table

_STYLES = {"Better": "bold green", "Worse": "bold red"}


def show_comparison(text: ComparisonText, console: Console) -> None:
    for letter, name in text.names.items():
        console.print(plain(f"{letter}: {name}"))
    console.print(plain(text.headline, _STYLES.get(text.verdict or "", "bold")))
    for caveat in text.caveats:
        console.print(plain(caveat, "yellow"))
    last_title = ""
    for each in text.tables:
        console.print()
        if each.title != last_title:
            console.print(plain(last_title := each.title, "bold"))
        rows = each.rows[:MOST_ROWS] if each.kind == "Changes" else each.rows
        cells = ([cell.text for cell in row] for row in rows)
        console.print(table(each.headings, cells, console.width, wrap=each.kind == "Runs"))
