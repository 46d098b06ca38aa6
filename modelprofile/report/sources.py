"""Turns the paths and URLs that users give into reports."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from ..analysis.discovery import find_results_folders, find_traces, is_archive, is_results_folder
from ..analysis.errors import TraceError
from ..api.base import describe_errors
from ..api.report import PAGE_FILE, REPORT_FILE, Report
from ..api.storage import is_url

Announce = Callable[[str], None]
"""Gets a line about something slow that is about to happen."""


class SourceError(Exception):
    """A path or URL that gives no report; the message is one line for the user."""


def load_report(source: str, announce: Announce | None = None) -> Report:
    """A run's stored report, or else that of analysing the traces."""
    with as_local([source], announce, report_suffices=True) as paths:
        if run := _find_run(paths):
            return read_stored_report(run)
        from ..analysis.analyze import analyze

        files, report = start_report(paths)
        analyze(files, report)
        return report


@contextmanager
def as_local(
    sources: Sequence[str], announce: Announce | None = None, *, report_suffices: bool = False
) -> Iterator[list[Path]]:
    """URLs are fetched and archives unpacked for the time being. A run's report.json or page stands for its folder."""
    with as_source_errors(), ExitStack() as stack:

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="modelprofile-")))

        paths = []
        for source in sources:
            path = Path(source)
            if is_url(source):
                from .remote import fetch

                path = fetch(source, scratch(), announce, report_suffices=report_suffices)
            if is_archive(path):
                from ..analysis.archives import unpack

                path = unpack(path, scratch())
            is_report = path.name in (REPORT_FILE, PAGE_FILE) and is_results_folder(path.parent)
            paths.append(path.parent if is_report else path)
        yield paths


def start_report(paths: Sequence[Path]) -> tuple[list[Path], Report]:
    """The trace files, and a report with what else is known of their run."""
    files = [file for path in paths for file in find_traces(path)]
    run = _find_run(paths)
    if run and all(file.resolve().is_relative_to(run.resolve()) for file in files):
        return files, read_stored_report(run)
    if not files:
        archives = [each for path in paths for each in path.glob("*") if is_archive(each)]
        hint = f"; to read an archive, name it, as {archives[0]}" if archives else ""
        raise SourceError(f"no trace (*.json or *.json.gz) in {', '.join(map(str, paths))}{hint}")
    name = paths[0].name or paths[0].resolve().name
    return files, Report(name=name.encode(errors="replace").decode(), created_at=datetime.now(UTC))


@contextmanager
def as_source_errors() -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise SourceError(str(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SourceError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


def read_stored_report(folder: Path) -> Report:
    try:
        return Report.model_validate_json((folder / REPORT_FILE).read_bytes())
    except ValidationError as error:
        problems = describe_errors(error)[:300]
        raise SourceError(f"{folder / REPORT_FILE} is damaged or from a newer release: {problems}") from None


def _find_run(paths: Sequence[Path]) -> Path | None:
    """The results folder that the paths mean, if they mean one."""
    runs = {run.resolve(): run for path in paths for run in find_results_folders(path)}
    if len(runs) > 1:
        newest = max(runs.values(), key=lambda run: run.name)
        raise SourceError(
            f"there are {len(runs)} runs in {', '.join(map(str, paths))}; name one, such as the newest, {newest}"
        )
    return next(iter(runs.values()), None)
