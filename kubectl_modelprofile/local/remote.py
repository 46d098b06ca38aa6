"""Fetches what a command needs of a URL."""

from pathlib import Path

from modelprofile.api.report import PAGE_FILE, REPORT_FILE, TRACES_FOLDER
from modelprofile.storage import Location

from ..errors import CommandError
from ..output import note


def fetch(url: str, folder: Path, *, report_suffices: bool) -> Path:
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
        raise CommandError(f"that is {len(runs)} runs; name one, such as the newest, {source / runs[-1]}")
    if runs:
        traces = [] if report_suffices else [name for name in files if name.startswith(f"{runs[0]}{TRACES_FOLDER}/")]
        wanted = [f"{runs[0]}{REPORT_FILE}", *traces]
    else:
        wanted = [name for name in files if name.endswith((".json", ".json.gz"))]
    if not wanted:
        raise CommandError(f"no trace (*.json or *.json.gz) at {source}")
    note(f"Fetching {source}")
    for name in wanted:
        (source / name).download(target / name)
    if runs:
        (target / runs[0] / PAGE_FILE).touch()  # It marks a results folder, and its content is not needed.
    return target
