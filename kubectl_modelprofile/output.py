"""What commands print. Results go to standard output, and everything else to standard error."""

import sys
from typing import TYPE_CHECKING

from modelprofile.api.base import Record
from modelprofile.api.report import Report
from modelprofile.report.text import printable

if TYPE_CHECKING:
    from rich.console import Console


def console() -> "Console":
    from rich.console import Console

    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    return Console(highlight=False, width=None if sys.stdout.isatty() else 120)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    note(f"error: {' '.join(message.split())}")


def print_json(record: Record) -> None:
    sys.stdout.buffer.write(f"{record.to_json()}\n".encode())


def print_report(report: Report, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        from modelprofile.report.terminal import show_report

        show_report(report, console())
