"""Decodes a piece, rebuilding it as valid JSON from what can be saved when it is damaged."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec import DecodeError

from ..errors import TraceError
from .events import Document, decode_document, decode_event
from .pieces import BETWEEN_EVENTS, CLOSING, OPENING, Piece

_EVENTS_START = re.compile(rb'"traceEvents"\s*:\s*\[')
_EVENTS_END = re.compile(rb'(?<=\})\s*+\](?=\s*+(?:,\s*+"|\}|,?\s*+\Z))')
_NAME = re.compile(rb'("name"\s*:\s*)"(.*?)"(?=\s*+(?:,\s*+"(?:pid|ph|cat|tid|ts|id|s|args)"\s*:|\}\s*+\}\s*\Z))', re.S)
_BACKSLASH = re.compile(rb'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_CONTROL = re.compile(rb"[\x00-\x1f]")
_ARGS = re.compile(rb',\s*"args"\s*:')
_CORRELATION = re.compile(rb'"correlation"\s*:\s*\d+')


@dataclass
class Damage:
    repaired: int = 0
    lost: int = 0
    cut_short: bool = False

    def __bool__(self) -> bool:
        return bool(self.repaired or self.lost or self.cut_short)

    def __add__(self, other: "Damage") -> "Damage":
        return Damage(self.repaired + other.repaired, self.lost + other.lost, self.cut_short or other.cut_short)


def decode_piece(piece: Piece, path: Path) -> tuple[Document, bytes, Damage]:
    """The piece's content, its text as valid JSON, and what had to be done for that."""
    text, damage = piece.document(), Damage(cut_short=piece.packing_damaged)
    if not text.isascii() and (cleaned := text.decode(errors="replace").encode()) != text:
        text, damage.repaired = cleaned, 1
    try:
        try:
            return decode_document(text), text, damage
        except DecodeError:
            text = _rebuild(text, piece.last, damage, path)
            return decode_document(text), text, damage
    except RecursionError:
        raise TraceError(f"{path} is not a Kineto trace: its JSON is nested too deeply") from None


def _rebuild(text: bytes, is_last: bool, damage: Damage, path: Path) -> bytes:
    start = _EVENTS_START.search(text)
    if not start:
        raise TraceError(f"{path} is not a Kineto trace: it has no list of traceEvents")
    if _EVENTS_START.search(text, start.end()):
        raise TraceError(f"{path} holds more than one trace; give each as a file of its own")
    head, tail = text[: start.end()], CLOSING
    fragments = BETWEEN_EVENTS.split(text[start.end() : None if is_last else -len(CLOSING)])
    if is_last:
        if ends := list(_EVENTS_END.finditer(fragments[-1])):
            fragments[-1], tail = fragments[-1][: ends[0].start()], fragments[-1][ends[0].start() :]
        else:
            damage.cut_short = True
    events = [_first_valid(_event_repairs(fragment), decode_event, damage) for fragment in fragments]
    head = _first_valid(_repairs(head), lambda text: decode_document(text + CLOSING), damage) or OPENING
    tail = _first_valid(_repairs(tail), lambda text: decode_document(OPENING + text), damage) or CLOSING
    return head + b",\n".join(filter(None, events)) + tail


def _first_valid(candidates: Iterator[bytes], decode: Callable[[bytes], object], damage: Damage) -> bytes | None:
    for attempt, candidate in enumerate(candidates):
        try:
            decode(candidate)
        except DecodeError:
            continue
        damage.repaired += attempt > 0
        return candidate
    damage.lost += 1
    return None


def _repairs(text: bytes) -> Iterator[bytes]:
    yield text
    yield _CONTROL.sub(b" ", _BACKSLASH.sub(lambda match: match[0] if match[1] else rb"\\", text))


def _event_repairs(text: bytes) -> Iterator[bytes]:
    yield text
    # torch writes a label as it was given, quotes and all.
    text = _NAME.sub(lambda match: match[1] + json.dumps(match[2].decode()).encode(), text, count=1)
    yield from _repairs(text)
    if args := _ARGS.search(text):
        correlation = _CORRELATION.search(text)
        yield text[: args.start()] + b',"args":{%s}}' % (correlation[0] if correlation else b"")
