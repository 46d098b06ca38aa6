"""Turns the paths that users give into reports."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from modelprofile.analysis.discovery import find_results_folders, find_traces, is_results_folder
from modelprofile.analysis.errors import TraceError
from modelprofile.api.base import describe_errors
from modelprofile.api.report import PAGE_FILE, REPORT_FILE, Report
from modelprofile.api.storage import is_url

from ..errors import CommandError


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise CommandError(str(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


def read_stored_report(folder: Path) -> Report:
    try:
        return Report.model_validate_json((folder / REPORT_FILE).read_bytes())
    except ValidationError as error:
        problems = describe_errors(error)[:300]
        raise CommandError(f"{folder / REPORT_FILE} is damaged or from a newer release: {problems}") from None


@contextmanager
def as_local(sources: Sequence[str], *, report_suffices: bool = False) -> Iterator[list[Path]]:
    """URLs are fetched for the time being. A run's report.json or report.html stands for its folder."""
    with explaining_errors(), ExitStack() as stack:
        paths = []
        for source in sources:
            if is_url(source):
                from .remote import fetch

                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                paths.append(fetch(source, folder, report_suffices=report_suffices))
            else:
                path = Path(source)
                is_report = path.name in (REPORT_FILE, PAGE_FILE) and is_results_folder(path.parent)
                paths.append(path.parent if is_report else path)
        yield paths


def load_report(source: str) -> Report:
    """A run's stored report, or else that of analysing the traces."""
    with as_local([source], report_suffices=True) as paths:
        if run := find_run(paths):
            return read_stored_report(run)
        from modelprofile.analysis.analyze import analyze

        files, report = start_report(paths)
        analyze(files, report)
        return report


def find_run(paths: Sequence[Path]) -> Path | None:
    """The results folder that the paths mean, if they mean one."""
    runs = {run.resolve(): run for path in paths for run in find_results_folders(path)}
    if len(runs) > 1:
        newest = max(runs.values(), key=lambda run: run.name)
        raise CommandError(
            f"there are {len(runs)} runs in {', '.join(map(str, paths))}; name one, such as the newest, {newest}"
        )
    return next(iter(runs.values()), None)


def start_report(paths: Sequence[Path]) -> tuple[list[Path], Report]:
    """The trace files, and a report with what else is known of their run."""
    files = [file for path in paths for file in find_traces(path)]
    run = find_run(paths)
    if run and all(file.resolve().is_relative_to(run.resolve()) for file in files):
        return files, read_stored_report(run)
    if not files:
        raise CommandError(f"no trace (*.json or *.json.gz) in {', '.join(map(str, paths))}")
    name = paths[0].name or paths[0].resolve().name
    return files, Report(name=name.encode(errors="replace").decode(), created_at=datetime.now(UTC))
