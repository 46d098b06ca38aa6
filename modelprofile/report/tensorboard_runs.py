"""The results folders below TensorBoard's --logdir."""

from pathlib import Path, PurePosixPath

from ..analysis.discovery import find_results_folders
from ..api.report import PAGE_FILE, REPORT_FILE
from ..storage import Location

MOST_LOADED_RUNS = 10


def published_runs(logdir: Location) -> dict[str, Location]:
    """By the name that TensorBoard gives them, the newest first."""
    if logdir.is_remote:
        files = set(map(PurePosixPath, logdir.files()))
        marked = {file.parent for file in files if file.name == REPORT_FILE and file.with_name(PAGE_FILE) in files}
        folders = [folder for folder in marked if marked.isdisjoint(folder.parents)]
    else:
        logdir = Location(top := Path(logdir.text).expanduser().resolve())
        folders = [PurePosixPath(folder.relative_to(top)) for folder in find_results_folders(top)]
    if folders == [PurePosixPath()]:
        return {logdir.name: logdir}
    newest = sorted(folders, key=lambda folder: (folder.name, folder), reverse=True)
    return {str(folder): logdir / str(folder) for folder in newest}
