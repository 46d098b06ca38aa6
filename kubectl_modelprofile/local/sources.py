"""The library's reading of paths and URLs, as commands use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelprofile.api.report import Report
from modelprofile.report import sources

from ..errors import CommandError
from ..output import note


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        with sources.as_source_errors():
            yield
    except sources.SourceError as error:
        raise CommandError(str(error)) from None


def load_report(source: str) -> Report:
    with explaining_errors():
        return sources.load_report(source, note)


def read_stored_report(folder: Path) -> Report:
    with explaining_errors():
        return sources.read_stored_report(folder)
