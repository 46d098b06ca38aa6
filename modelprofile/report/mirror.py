"""Copies runs from object storage to a folder here."""

import shutil
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from ..api.report import PAGE_FILE, REPORT_FILE, TENSORBOARD_SUFFIX
from ..storage import Location
from .tensorboard_runs import MOST_LOADED_RUNS, published_runs
from .unannounced import announce_all, unannounced


def download(source: Location, target: Path, wanted: Callable[[str], bool] = lambda _: True) -> None:
    """The folder appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".downloading-", dir=target.parent) as hidden:
        staging = Path(hidden, target.name)
        staging.mkdir()
        for name in filter(wanted, source.files()):
            (source / name).download(staging / name if "/" in name else unannounced(staging / name))
        announce_all(staging)
        staging.rename(target)


def mirror_newest_runs(source: Location, folder: Path) -> None:
    """Only what TensorBoard shows, and only of as many runs as it holds."""
    newest = dict(islice(published_runs(source).items(), MOST_LOADED_RUNS))
    for name, old in published_runs(Location(folder)).items():
        if name not in newest:
            shutil.rmtree(old.text)
    for name, run in newest.items():
        if not (folder / name).exists():
            download(run, folder / name, _is_for_tensorboard)


def _is_for_tensorboard(name: str) -> bool:
    return "/" not in name and (
        name in (REPORT_FILE, PAGE_FILE) or "tfevents" in name or name.endswith(TENSORBOARD_SUFFIX)
    )
