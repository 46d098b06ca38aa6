"""Finds the trace files below some paths, and groups them by the process that recorded them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..api.report import PAGE_FILE, REPORT_FILE, TRACES_FOLDER
from .errors import TraceError
from .reading.pieces import read_head

_TRACE_NAME = re.compile(r"(?P<worker>.*?)(?:(?:\.\d+)?(?:\.pt)?\.trace)?(?:\.json)?(?:\.gz)?", re.S)
_SIGNS_OF_TRACE = re.compile(rb'"(traceEvents|deviceProperties)"|"ph"\s*:\s*"[XMi]"')
_RANK = re.compile(rb'"distributedInfo"\s*:\s*\{[^{}]{0,200}?"rank"\s*:\s*(\d+)')
_HOST_PROCESS = re.compile(
    rb'"(?:cpu_op|user_annotation|Operator|python_function|cuda_runtime)"[^{}]{0,999}?"pid"\s*:\s*"?([^",}]+)'
)
_PLACE = re.compile(r"(?i)(?:rank|worker|node|gpu|[tdpe]p)[-_]?(\d+)")
_HEAD_BYTES = 1 << 15


def is_results_folder(folder: Path) -> bool:
    return (folder / REPORT_FILE).is_file() and (folder / PAGE_FILE).is_file()


def is_archive(path: Path) -> bool:
    return path.name.endswith((".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")) and path.is_file()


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


def name_files(files: Iterable[Path], taken: Iterable[str] = ()) -> dict[Path, str]:
    """Each file once, in natural order, with a name for its worker that no other file has."""
    distinct: dict[Path, Path] = {}
    for file in files:
        distinct.setdefault(file.resolve(), file)
    names: dict[Path, str] = {}
    used, repeats = set(taken), Counter[str]()
    for file in sorted(distinct.values(), key=lambda file: (natural_order(_stem(file)), natural_order(str(file)))):
        name = stem = _stem(file)
        while name in used:
            repeats[stem] += 1
            name = f"{stem}~{repeats[stem] + 1}"
        used.add(name)
        names[file] = name
    return names


def group_by_process(files: Iterable[Path]) -> list[list[Path]]:
    """Files that may be one process's, going by their first lines. Reading them settles it."""
    groups: defaultdict[str, list[Path]] = defaultdict(list)
    unranked: dict[Path, re.Match[bytes] | None] = {}
    for file in files:
        head = read_head(file, _HEAD_BYTES) or b""
        if rank := _RANK.search(head):
            groups[f"rank {rank[1]!r}"].append(file)
        else:
            unranked[file] = _HOST_PROCESS.search(head)
    by_process = all(unranked.values())
    for file, process in unranked.items():
        key = f"process {process[1]!r} {place_in_name(file)}" if process and by_process else f"name {_stem(file)}"
        groups[key].append(file)
    return list(groups.values())


def place_in_name(file: Path) -> tuple[str, ...]:
    """The numbers in names such as rank3 or node1_gpu0, which tell apart processes that have the same id."""
    return tuple(_PLACE.findall(file.name))


def _stem(file: Path) -> str:
    name = _TRACE_NAME.fullmatch(file.name)
    assert name
    return name["worker"].encode(errors="replace").decode() or "worker"


def _may_be_trace(file: Path) -> bool:
    """In a folder, other JSON such as a config.json is passed over. A broken file may be a rank's, so it is not."""
    if file.name.startswith("."):
        return False
    if ".trace.json" in file.name:
        return True
    heads = (read_head(file, size) for size in (4096, 1 << 20))
    return any(head is None or _SIGNS_OF_TRACE.search(head) for head in heads)


def natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
