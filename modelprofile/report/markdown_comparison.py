"""A comparison or a ranking as GitHub's and GitLab's Markdown, short enough for a comment on a pull request."""

import re

from ..api.text import shorten
from .comparison_text import Cell, ComparisonText, Table
from .text import printable

_MOST_CHANGES = 8
_MOST_RUNS = 40
_LONGEST_NAME = 100


def render_markdown(text: ComparisonText) -> str:
    parts = [f"**{text.headline}**"]
    parts += ["\n".join(f"- {letter}: {_code(name)}" for letter, name in text.names.items())]
    parts += [_table(each) for each in text.tables if each.kind == "Figures"]
    parts += [f"> {_escaped(caveat)}" for caveat in text.caveats]
    runs, changes = ([each for each in text.tables if each.kind == kind] for kind in ("Runs", "Changes"))
    parts += [f"{each.title}:\n\n{_table(each)}" for each in runs[:1]]
    for folded in filter(None, (runs[1:], changes)):
        parts += [f"<details><summary>{folded[0].title}</summary>", *map(_table, folded), "</details>"]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(table: Table) -> str:
    rows = [list(map(_cell, row)) for row in table.rows]
    if table.kind == "Changes":
        rows = rows[:_MOST_CHANGES]
    elif len(rows) > _MOST_RUNS:
        gap = [f"{len(rows) - _MOST_RUNS} more", *[""] * (len(table.headings) - 1)]
        rows = [*rows[: _MOST_RUNS // 2], gap, *rows[-_MOST_RUNS // 2 :]]
    alignment = [":--", *["--:"] * (len(table.headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (table.headings, alignment, *rows))


def _cell(cell: Cell) -> str:
    if cell.is_foreign:
        return _code(cell.text).replace("|", "\\|")
    return f"**{cell.text}**" if cell.verdict in ("Better", "Worse") else cell.text


def _code(name: str) -> str:
    """In which nothing is markup, a link or a mention."""
    name = printable(shorten(name, _LONGEST_NAME))
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if "`" in name or not name else f"`{name}`"


def _escaped(sentence: str) -> str:
    """It may quote a device's name from a trace. An escape does not stop a mention or a bare address; a joiner does."""
    sentence = re.sub(r"[@#]|:(?=/)|\.(?=[A-Za-z])", "\\g<0>\u2060", printable(shorten(sentence, 500)))
    return re.sub(r"[\\`*_~\[\]<>&$!]", r"\\\g<0>", sentence)
