"""Puts one worker's traces into a results folder."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isal import igzip

from ..analysis.linking import LinkedTrace
from ..analysis.reading.columns import Source
from ..analysis.reading.pieces import CLOSING, OPENING, cut_into_pieces, is_gzip
from ..analysis.reading.salvage import decode_piece
from ..api.report import RANKS_FOLDER, TENSORBOARD_SUFFIX, TRACES_FOLDER, Worker
from .tensorboard_copy import write_tensorboard_copy
from .unannounced import unannounced


def write_trace_files(folder: Path, worker: Worker, linked: LinkedTrace, in_detail: bool) -> None:
    """Each rank of a large job comes once without detail, and the few that are shown come again with it."""
    # Without ".pt", so that TensorBoard does not show the originals as a second, wrong run.
    sources, name = linked.trace.sources, worker.name
    names = [f"{name}.{cycle}" for cycle in range(1, len(sources) + 1)] if len(sources) > 1 else [name]
    targets = [folder / TRACES_FOLDER / f"{name}.trace.json.gz" for name in names]
    if not in_detail:
        (folder / RANKS_FOLDER).mkdir(exist_ok=True)
        (folder / RANKS_FOLDER / f"{name}.json.gz").write_bytes(igzip.compress(worker.to_json().encode(), 1))
        list(map(_store_original, sources, targets))
        return
    with ThreadPoolExecutor(1) as beside:
        stored = beside.map(_store_original, sources, targets)
        write_tensorboard_copy(unannounced(folder / f"{name}{TENSORBOARD_SUFFIX}"), linked)
        list(stored)


def compress(source: Path, target: Path) -> None:
    with source.open("rb") as plain, igzip.open(target, "wb", compresslevel=1) as packed:
        shutil.copyfileobj(plain, packed, 8 << 20)


def _store_original(source: Source, target: Path) -> None:
    if not source.damage:
        (shutil.copyfile if is_gzip(source.path) else compress)(source.path, target)
        return
    with igzip.open(target, "wb", compresslevel=1) as packed:
        has_events = False
        for piece in cut_into_pieces(source.path):
            document, text, _ = decode_piece(piece, source.path)
            packed.write(b"," if has_events and document.trace_events else b"")
            packed.write(text[0 if piece.first else len(OPENING) : None if piece.last else -len(CLOSING)])
            has_events |= bool(document.trace_events)
