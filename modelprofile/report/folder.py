"""The results folder, which appears whole or not at all."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ..api.report import PAGE_FILE, REPORT_FILE, TRACES_FOLDER, Report
from .page import render_page
from .step_files import write_scalars, write_steps_csv
from .unannounced import announce_all


def local_run_name(name: str) -> str:
    """A name that no other run gets, for one that has no Job to name it after."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:40] or 'run'}-{secrets.token_hex(4)}"


def folder_name(run: str, created_at: datetime) -> str:
    return f"{created_at:%Y%m%dT%H%M%SZ}-{run}"


@contextmanager
def new_results_folder(output: Path, name: str) -> Iterator[Path]:
    """Yield a hidden folder to fill; it becomes `output/name` if the block succeeds."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unpublished-", dir=output) as hidden:
        staging = Path(hidden, name)
        (staging / TRACES_FOLDER).mkdir(parents=True)
        yield staging
        for path in staging.rglob("*"):
            if path.is_file():
                # Network and delayed-allocation filesystems report a full disk only now.
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        announce_all(staging)
        # Fails rather than replaces, since a results folder is never empty.
        staging.rename(output / name)


def write_report(folder: Path, report: Report) -> None:
    """Everything that is made from the report alone."""
    (folder / PAGE_FILE).write_text(render_page(report), encoding="utf-8")
    write_steps_csv(folder, report)
    write_scalars(folder, report)
    (folder / REPORT_FILE).write_text(report.to_json(), encoding="utf-8")
