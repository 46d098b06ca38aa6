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
from .folder import folder_name, without_node

_FOLDER_NAME = r"\d{8}T\d{6}Z-(.+)-[0-9a-f]{8,10}"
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

    @property
    def is_as_published(self) -> bool:
        """By a pod. A copy under another name is the user's own, and so is a run from a laptop."""
        if self.origin:
            name = without_node(self.folder) if self.failure else self.folder
            return name == folder_name(self.origin.job, self.created_at)
        return bool(re.fullmatch(folder_name(".+-[0-9a-f]{10}", self.created_at), self.folder))

    def was_written_by(self, profile_uid: str) -> bool:
        return bool(self.origin and self.origin.profile_uid == profile_uid and self.is_as_published)

    def may_be_from(self, namespace: str) -> bool:
        """Profiles of one name in other namespaces may share the output."""
        return not self.origin or self.origin.namespace == namespace


def _folders_of(profile: str, names: Iterable[str]) -> list[str]:
    """Those that may be its runs, the newest first. A folder's name has only the start of the profile's."""

    def letters(text: str) -> str:
        return re.sub(r"[^A-Za-z0-9]", "", text)

    def may_be_its_own(name: str) -> bool:
        if not (found := re.fullmatch(_FOLDER_NAME, without_node(name))):
            return False
        own = letters(profile) or "run"
        return own.startswith(letters(found[1])) or f"mp{own}".startswith(letters(found[1]))

    return sorted(filter(may_be_its_own, names), reverse=True)


def _as_stored_run(folder: str, report: str | bytes) -> StoredRun | None:
    try:
        return StoredRun.model_validate_json(report).model_copy(update={"folder": folder})
    except ValidationError:
        return None


def list_runs(output: Location, profile: str) -> Iterator[StoredRun]:
    """Of all profiles of that name, the newest first."""
    folders = _folders_of(profile, output.children())
    with ThreadPoolExecutor(_READERS) as pool:
        # In batches, since the caller may want only the newest.
        for start in range(0, len(folders), _READERS):
            runs = pool.map(partial(_read_run, output), folders[start : start + _READERS])
            yield from (run for run in runs if run and run.name == profile)


def _read_run(output: Location, folder: str) -> StoredRun | None:
    report = output / folder / REPORT_FILE
    # Without it the folder is still being written; it can also be removed as we look.
    with suppress(StorageError):
        return _as_stored_run(folder, report.read_bytes())
    return _as_stored_run(folder, report.read_bytes()) if report.is_file() else None


def last_passing(runs: Iterable[StoredRun], namespace: str | None) -> StoredRun | None:
    """On a cluster, of that namespace; without one, from `modelprofile run`. The two may share an output."""
    for run in runs:
        is_from_here = run.is_as_published and run.may_be_from(namespace) if namespace else not run.origin
        if is_from_here and run.benchmark and not run.failure and (not run.budget or run.budget.passed):
            return run
    return None


def baseline_folders(budget: Budget | None, runs: list[StoredRun], namespace: str) -> set[str]:
    """Those that budget.baseline leads to, without the help of status."""
    if not budget or not (choice := budget.baseline):
        return set()
    if choice.path:
        return {Location(choice.path.removesuffix(REPORT_FILE)).name}
    if choice.run:
        return {run.folder for run in runs if run.origin and run.origin.number == choice.run}
    if not choice.stored or not (last := last_passing(runs, namespace)):
        return set()
    held = last.budget.baseline if last.budget else None
    return {last.folder, held.folder} if held and held.folder else {last.folder}


def surplus(runs: Iterable[StoredRun], keep_last: int, kept_folders: Collection[str]) -> list[StoredRun]:
    """The folders of nodes that failed together count as one run."""

    def job(run: StoredRun) -> str:
        return run.origin.job if run.origin else run.folder

    newest_first = sorted(runs, key=lambda run: run.created_at.timestamp(), reverse=True)
    kept_jobs = set(list(dict.fromkeys(map(job, newest_first)))[:keep_last])
    return [run for run in newest_first if job(run) not in kept_jobs and run.folder not in kept_folders]
