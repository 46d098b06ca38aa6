"""The results folders in an output."""

import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial

from pydantic import ValidationError

from ..api.base import Record
from ..api.budget import Budget
from ..api.report import REPORT_FILE, BenchmarkResult, BudgetResult, Failure, Origin
from ..storage import Location, StorageError
from .folder import folder_name

FOLDER_NAME = r"\d{8}T\d{6}Z-(.+)-[0-9a-f]{8,10}"
_READERS = 8


class StoredRun(Record):
    """The little of a report that tells runs apart."""

    folder: str = ""
    name: str
    created_at: datetime
    origin: Origin | None = None
    failure: Failure | None = None
    budget: BudgetResult | None = None
    benchmark: BenchmarkResult | None = None

    def was_written_by(self, profile_uid: str) -> bool:
        """A copy under another name is the user's own."""
        origin = self.origin
        return bool(
            origin and origin.profile_uid == profile_uid and self.folder == folder_name(origin.job, self.created_at)
        )


def folders_of(profile: str, names: Iterable[str]) -> list[str]:
    """Those that may be its runs, the newest first. A folder's name has only the start of the profile's."""

    def letters(text: str) -> str:
        return re.sub(r"[^A-Za-z0-9]", "", text)

    def may_be_its_own(name: str) -> bool:
        if not (found := re.fullmatch(FOLDER_NAME, name)):
            return False
        own = letters(profile) or "run"
        return own.startswith(letters(found[1])) or f"mp{own}".startswith(letters(found[1]))

    return sorted(filter(may_be_its_own, names), reverse=True)


def as_stored_run(folder: str, report: str | bytes) -> StoredRun | None:
    try:
        return StoredRun.model_validate_json(report).model_copy(update={"folder": folder})
    except ValidationError:
        return None


def list_runs(output: Location, profile: str) -> Iterator[StoredRun]:
    """Of all profiles of that name, the newest first."""
    folders = folders_of(profile, output.children())
    with ThreadPoolExecutor(_READERS) as pool:
        # In batches, since the caller may want only the newest.
        for start in range(0, len(folders), _READERS):
            runs = pool.map(partial(_read_run, output), folders[start : start + _READERS])
            yield from (run for run in runs if run and run.name == profile)


def _read_run(output: Location, folder: str) -> StoredRun | None:
    report = output / folder / REPORT_FILE
    # Without it the folder is still being written; it can also be removed as we look.
    with suppress(StorageError):
        return as_stored_run(folder, report.read_bytes())
    return as_stored_run(folder, report.read_bytes()) if report.is_file() else None


def last_passing(runs: Iterable[StoredRun], namespace: str | None) -> StoredRun | None:
    """Profiles of one name in other namespaces may share the output."""
    for run in runs:
        is_ours = not run.origin or not namespace or run.origin.namespace == namespace
        if is_ours and run.benchmark and not run.failure and (not run.budget or run.budget.passed):
            return run
    return None


def folders_of_stored_baseline(budget: Budget | None, runs: Iterable[StoredRun], namespace: str) -> set[str]:
    choice = budget.baseline if budget else None
    if choice and choice.path:
        return {Location(choice.path.removesuffix(REPORT_FILE)).name}
    if choice and choice.stored and (run := last_passing(runs, namespace)):
        return {run.folder, *([run.budget.baseline.name] if run.budget and run.budget.baseline else [])}
    return set()


def surplus(runs: Iterable[StoredRun], keep_last: int, kept_folders: Collection[str]) -> list[StoredRun]:
    newest_first = sorted(runs, key=lambda run: run.created_at, reverse=True)
    return [run for run in newest_first[keep_last:] if run.folder not in kept_folders]
