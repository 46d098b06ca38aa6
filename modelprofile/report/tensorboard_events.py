"""TensorBoard's event file: protobuf messages in TFRecord frames.

Every run writes one, and TensorBoard's own writer would add ten packages to a plain install.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

# A field's key is its number in event.proto or summary.proto, times 8, plus its wire type.
_WALL_TIME, _STEP, _FILE_VERSION, _SUMMARY = b"\x09", b"\x10", b"\x1a", b"\x2a"
_VALUE, _TAG, _SIMPLE_VALUE = b"\x0a", b"\x0a", b"\x15"
_CRC32C_POLYNOMIAL, _CRC_MASK = 0x82F63B78, 0xA282EAD8
_CRC_OF_BYTE = [
    reduce(lambda crc, _: crc >> 1 ^ (_CRC32C_POLYNOMIAL if crc & 1 else 0), range(8), byte) for byte in range(256)
]


@dataclass
class Scalars:
    """The values of one step, by their tags."""

    step: int
    time: float
    values: dict[str, float]


def write_events(path: Path, created: float, steps: Iterable[Scalars]) -> None:
    with path.open("wb") as file:
        file.write(_frame(_WALL_TIME + struct.pack("<d", created) + _sized(_FILE_VERSION, b"brain.Event:2")))
        file.writelines(_frame(_event(scalars)) for scalars in steps)


def _event(scalars: Scalars) -> bytes:
    values = (
        _sized(_VALUE, _sized(_TAG, tag.encode()) + _SIMPLE_VALUE + struct.pack("<f", value))
        for tag, value in scalars.values.items()
    )
    when = _WALL_TIME + struct.pack("<d", scalars.time) + _STEP + _varint(scalars.step % 2**64)
    return when + _sized(_SUMMARY, b"".join(values))


def _sized(key: bytes, content: bytes) -> bytes:
    return key + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _frame(message: bytes) -> bytes:
    length = struct.pack("<Q", len(message))
    return length + _masked_crc(length) + message + _masked_crc(message)


def _masked_crc(content: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in content:
        crc = _CRC_OF_BYTE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _CRC_MASK) & 0xFFFFFFFF)
