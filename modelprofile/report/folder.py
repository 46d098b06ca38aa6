"""The results folder, which appears whole or not at all."""

import contextlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ..api.report import PAGE_FILE, REPORT_FILE, TENSORBOARD_SUFFIX, TRACES_FOLDER, Report
from ..storage import Location, StorageError
from .page import render_page
from .spread import write_ranks_csv
from .step_files import write_steps_csv
from .tensorboard_scalars import write_scalars
from .unannounced import announce_all


def local_run_name(name: str) -> str:
    """A name that no other run gets, for one that has no Job to name it after."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:40] or 'run'}-{secrets.token_hex(4)}"


def folder_name(run: str, created_at: datetime, node: int = 0) -> str:
    """Each node that fails publishes what it has, and several may do so in the same second."""
    return f"{created_at:%Y%m%dT%H%M%SZ}-{run}" + (f"-node{node}" if node else "")


def without_node(folder: str) -> str:
    return re.sub(r"-node\d+$", "", folder)


@contextlib.contextmanager
def new_results_folder(output: Location, name: str) -> Iterator[Path]:
    """Yield a hidden folder to fill; it becomes `output/name` if the block succeeds."""
    beside = None if output.is_remote else Path(output.text)
    if beside:
        beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unpublished-", dir=beside) as hidden:
        staging = Path(hidden, name)
        (staging / TRACES_FOLDER).mkdir(parents=True)
        yield staging
        if beside:
            _move(staging, beside / name)
        else:
            _upload(staging, output / name)


def write_report(folder: Path, report: Report) -> None:
    """Everything that is made from the report alone."""
    (folder / PAGE_FILE).write_text(render_page(report), encoding="utf-8")
    write_steps_csv(folder, report)
    if len(report.workers) > 1:
        write_ranks_csv(folder, report)
    write_scalars(folder, report)
    (folder / REPORT_FILE).write_text(report.to_json(), encoding="utf-8")


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _move(staging: Path, target: Path) -> None:
    for path in _files(staging):
        # Network and delayed-allocation filesystems report a full disk only now.
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    announce_all(staging)
    # Fails rather than replaces, since a results folder is never empty.
    staging.rename(target)


def _upload(staging: Path, target: Location) -> None:
    """Object storage cannot rename, so report.json, which makes a folder a run, goes last."""
    announce_all(staging)
    sent: list[Location] = []
    try:
        for path in sorted(
            _files(staging), key=lambda path: (path.name == REPORT_FILE, path.name.endswith(TENSORBOARD_SUFFIX))
        ):
            (file := target / path.relative_to(staging).as_posix()).upload(path)
            sent.append(file)
    except StorageError:
        with contextlib.suppress(StorageError):
            for file in sent:
                file.remove()
        raise
