"""Finds the trace files below some paths, and groups them by the process that recorded them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..api.report import PAGE_FILE, REPORT_FILE, TRACES_FOLDER
from .errors import TraceError

_TRACE_NAME = re.compile(r"(?P<worker>.*?)(?:(?:\.(?P<cycle>\d+))?(?:\.pt)?\.trace)?(?:\.json)?(?:\.gz)?", re.S)


def is_results_folder(folder: Path) -> bool:
    return (folder / REPORT_FILE).is_file() and (folder / PAGE_FILE).is_file()


def find_results_folders(path: Path) -> Iterator[Path]:
    for root, folders, _ in os.walk(path):
        folders[:] = sorted(folder for folder in folders if not folder.startswith("."))
        if is_results_folder(Path(root)):
            folders.clear()
            yield Path(root)


def find_traces(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if not path.is_file():
            raise TraceError(f"{path} does not exist")
        yield path
        return
    for root, folders, files in os.walk(path):
        folders[:] = sorted(folder for folder in folders if not folder.startswith("."))
        if is_results_folder(Path(root)):
            folders[:] = [TRACES_FOLDER]
        else:
            named = (Path(root, name) for name in sorted(files) if name.endswith((".json", ".json.gz")))
            yield from filter(_may_be_trace, named)


def group_by_worker(files: Iterable[Path]) -> dict[str, list[Path]]:
    """Each file once; successive cycles of one profiler, `<worker>.<number>.pt.trace.json`, belong together."""
    cycles: defaultdict[tuple[Path, str], dict[int, Path]] = defaultdict(dict)
    for file in files:
        name = _TRACE_NAME.fullmatch(file.name)
        assert name
        cycles[file.resolve().parent, name["worker"].encode(errors="replace").decode() or "worker"].setdefault(
            int(name["cycle"] or -1), file
        )
    groups: dict[str, list[Path]] = {}
    seen: Counter[str] = Counter()
    for (_, worker), files_by_cycle in sorted(cycles.items(), key=lambda item: _natural(item[0][1])):
        seen[worker] += 1
        unique = worker if seen[worker] == 1 else f"{worker}~{seen[worker]}"
        groups[unique] = [files_by_cycle[cycle] for cycle in sorted(files_by_cycle)]
    return groups


def _may_be_trace(file: Path) -> bool:
    """In a folder, other JSON such as a config.json is passed over."""
    if file.name.startswith("."):
        return False
    if ".trace.json" in file.name or file.suffix == ".gz":
        return True
    with file.open("rb") as content:
        return re.search(rb'"(traceEvents|deviceProperties)"', content.read(1 << 20)) is not None


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
