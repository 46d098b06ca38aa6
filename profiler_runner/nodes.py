"""Brings other nodes' recordings to the first, through the output, which is all that they share."""

import contextlib
import tempfile
import time
import zipfile
from collections.abc import Iterable
from pathlib import Path

from modelprofile.api.children import digest
from modelprofile.api.run import Request
from modelprofile.storage import Location

from .node_output import NodeOutput

_POLL_SECONDS = 0.5


def _prefix(request: Request) -> str:
    """The same for all runs of a profile, and for no other's."""
    return f".part-{digest(request.info.origin and request.info.origin.profile_uid)}-"


def _part(request: Request, node: int) -> Location:
    return Location(request.output) / f"{_prefix(request)}{request.run}-{node}.zip"


def _arrival(request: Request, node: int) -> Location:
    return Location(request.output) / f"{_prefix(request)}{request.run}-{node}.here"


def await_all_nodes(request: Request) -> None:
    """A pod may wait long for its GPU. Until all have one, no workload starts, so the run stays Pending."""
    with tempfile.NamedTemporaryFile() as empty:
        _arrival(request, request.node).upload(Path(empty.name))
    for node in range(request.nodes):
        _await_file(_arrival(request, node))


def _await_file(file: Location) -> None:
    while not file.is_file():
        time.sleep(_POLL_SECONDS)


def hand_over(output: NodeOutput, request: Request) -> None:
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, "part.zip")
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in output.everything():
                archive.write(path, path.relative_to(output.scratch.root))
        _part(request, request.node).upload(packed)


def gather(request: Request, folder: Path) -> list[NodeOutput]:
    """Wait for every other node's part."""
    nodes = []
    for node in range(1, request.nodes):
        part, packed = _part(request, node), folder / f"{node}.zip"
        _await_file(part)
        part.download(packed)
        with zipfile.ZipFile(packed) as archive:
            archive.extractall(folder / str(node))
        nodes.append(NodeOutput(folder / str(node), node))
    return nodes


def discard_parts(request: Request) -> None:
    _discard(request, range(request.nodes))


def withdraw(request: Request) -> None:
    """For a pod that is being removed. The first also clears up after those that have finished, and cannot."""
    finished = []
    with contextlib.suppress(OSError):
        finished = [node for node in range(1, request.nodes) if not request.node and _part(request, node).is_file()]
    _discard(request, [request.node, *finished])


def discard_leftovers(request: Request) -> None:
    """Of pods that were killed. No earlier run's pod is left when this one starts."""
    _discard(request, [request.node])
    if request.node:
        return
    output, own = Location(request.output), f"{_prefix(request)}{request.run}-"
    with contextlib.suppress(OSError):
        for name in output.children():
            if name.startswith(_prefix(request)) and not name.startswith(own):
                (output / name).remove()


def _discard(request: Request, nodes: Iterable[int]) -> None:
    for node in nodes if request.nodes > 1 else ():
        for file in (_part(request, node), _arrival(request, node)):
            with contextlib.suppress(OSError):
                file.remove()
