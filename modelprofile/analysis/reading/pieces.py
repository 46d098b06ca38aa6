"""Cuts a trace file into pieces of about a megabyte, each a JSON document of its own.

Memory then stays flat however large the file is, pieces can be decoded in parallel, and damage stays local.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib
from isal.igzip_lib import IsalError

from ..errors import TraceError

MAX_UNPACKED_BYTES = 16 << 30
MAX_PIECE_BYTES = 64 << 20
BLOCK_BYTES = 1 << 20
OPENING = b'{"traceEvents":['
CLOSING = b"]}"
GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 16 + isal_zlib.MAX_WBITS

# The comma between two events. `{"key":` cannot occur inside a JSON string, and only events have a "ph" of their own.
BETWEEN_EVENTS = re.compile(rb'(?<=\})\s*+,\s*+(?=\{\s*+(?="\w++"\s*+:)(?:[^{}]|\{[^{}]*+\}){0,4000}?"ph"\s*+:)')


@dataclass
class Piece:
    parts: list[bytes | memoryview]
    first: bool
    last: bool = False
    packing_damaged: bool = False

    def document(self) -> bytes:
        return b"".join([b"" if self.first else OPENING, *self.parts, b"" if self.last else CLOSING])


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == GZIP_MAGIC


def cut_into_pieces(path: Path) -> Iterator[Piece]:
    """The same file always gives the same pieces."""
    piece, pending = Piece([], first=True), 0
    try:
        for block in _as_object(_blocks(path), path):
            # Near the end, so that a small file is nearly one piece.
            if cut := BETWEEN_EVENTS.search(block, len(block) * 7 // 8) or BETWEEN_EVENTS.search(block):
                piece.parts.append(memoryview(block)[: cut.start()])
                yield piece
                piece, pending = Piece([memoryview(block)[cut.end() :]], first=False), 0
            else:
                piece.parts.append(block)
                pending += len(block)
                if pending > MAX_PIECE_BYTES:
                    raise TraceError(f"{path} is not a Kineto trace: {MAX_PIECE_BYTES >> 20} MiB of it hold no event")
    except (IsalError, EOFError):  # type: ignore[misc]  # isal's stubs call the class an instance.
        piece.packing_damaged = True
    piece.last = True
    yield piece


def read_head(path: Path, size: int) -> bytes | None:
    """About so many of the first bytes; None when the file cannot be unpacked."""
    with path.open("rb") as file:
        head = file.read(size)
    try:
        return isal_zlib.decompressobj(_GZIP_WINDOW).decompress(head, size) if head.startswith(GZIP_MAGIC) else head
    except IsalError:  # type: ignore[misc]
        return None


def _as_object(blocks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    """The format allows a bare list of events too."""
    first = next(filter(None, blocks), b"").removeprefix(codecs.BOM_UTF8)
    opening = first[:4096].lstrip()[:1]
    if opening not in (b"{", b"[", b""):
        raise TraceError(f"{path} is not a Kineto trace: it does not start with a JSON object or list")
    yield OPENING[:-1] + first if opening == b"[" else first
    last = first
    for block in blocks:
        last = block if block and not block.isspace() else last
        yield block
    if opening == b"[" and last.rstrip().endswith(b"]"):
        yield b"}"


def _blocks(path: Path) -> Iterator[bytes]:
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        for block in _unpack(file) if is_gzip(path) else iter(lambda: file.read(BLOCK_BYTES), b""):
            unpacked += len(block)
            # Once the ratio has settled, a file far past the limit is refused without unpacking all of it.
            projected = unpacked * size / file.tell() / 1.5 if unpacked > MAX_PIECE_BYTES else 0
            if max(size, unpacked, projected) > MAX_UNPACKED_BYTES:
                raise TraceError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB; record fewer steps")
            yield block


def _unpack(file: BinaryIO) -> Iterator[bytes]:
    # gzip.open would drop what it had unpacked when it meets the end of a file that was cut short.
    inflater = isal_zlib.decompressobj(_GZIP_WINDOW)
    while packed := file.read(BLOCK_BYTES // 16):
        while packed:
            if inflater.eof:
                inflater = isal_zlib.decompressobj(_GZIP_WINDOW)
            yield inflater.decompress(packed)
            packed = inflater.unused_data
    if not inflater.eof:
        raise EOFError
