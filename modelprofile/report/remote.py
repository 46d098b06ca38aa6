"""Fetches the traces at a URL, or what is needed of a run there."""

from collections.abc import Callable
from pathlib import Path

from ..analysis.errors import TraceError
from ..api.report import PAGE_FILE, REPORT_FILE, TRACES_FOLDER
from ..storage import Location


def fetch(url: str, folder: Path, announce: Callable[[str], None] | None, *, report_suffices: bool) -> Path:
    source = Location(url)
    if source.name in (REPORT_FILE, PAGE_FILE):
        source = source.parent
    target = folder / source.name
    if source.is_file():
        source.download(target)
        return target
    files = source.files()
    runs = sorted(name.removesuffix(REPORT_FILE) for name in files if name.rpartition("/")[2] == REPORT_FILE)
    if len(runs) > 1:
        raise TraceError(f"that is {len(runs)} runs; name one, such as the newest, {source / runs[-1]}")
    if runs:
        traces = [] if report_suffices else [name for name in files if name.startswith(f"{runs[0]}{TRACES_FOLDER}/")]
        wanted = [f"{runs[0]}{REPORT_FILE}", *traces]
    else:
        wanted = [name for name in files if name.endswith((".json", ".json.gz"))]
    if not wanted:
        raise TraceError(f"no trace (*.json or *.json.gz) at {source}")
    if announce:
        announce(f"Fetching {source}")
    for name in wanted:
        (source / name).download(target / name)
    if runs:
        (target / runs[0] / PAGE_FILE).touch()  # It marks a results folder, and its content is not needed.
    return target
