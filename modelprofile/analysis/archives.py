"""Unpacks the traces, or the results folder, in a zip or tar archive."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from ..api.report import PAGE_FILE
from .errors import TraceError
from .reading.pieces import MAX_UNPACKED_BYTES

MAX_MEMBERS = 100_000
_Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]
"""Its name, its size and, for a plain file, what opens it."""


def unpack(archive: Path, folder: Path) -> Path:
    target, total = folder / archive.name, 0
    target.mkdir()
    try:
        for count, (name, size, open_member) in enumerate(_members(archive)):
            total += size
            if total > MAX_UNPACKED_BYTES or count >= MAX_MEMBERS:
                raise _too_large(archive)
            parts = [part for part in PurePosixPath(name).parts if part.strip("/") not in ("", "..")]
            if open_member and name.endswith((".json", ".json.gz", PAGE_FILE)) and (content := open_member()):
                path = target.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with content, (path.with_name(f"{count}-{path.name}") if path.exists() else path).open("wb") as file:
                    shutil.copyfileobj(content, file)
    # zipfile raises RuntimeError for a password, or a method that it lacks.
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
        raise TraceError(f"{archive} cannot be unpacked: {str(error).splitlines()[0].rstrip(':')}") from None
    return target


def _members(archive: Path) -> Iterator[_Member]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            if sum(entry.file_size for entry in zipped.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(archive)
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, partial(zipped.open, entry)
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                yield member.name, member.size, partial(tar.extractfile, member) if member.isfile() else None


def _too_large(archive: Path) -> TraceError:
    limits = f"{MAX_UNPACKED_BYTES >> 30} GiB or {MAX_MEMBERS:,} files"
    return TraceError(f"{archive} holds more than {limits}; unpack the traces that you need")
