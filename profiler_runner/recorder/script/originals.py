"""Keeps the files that a script replaces or deletes, and puts them back once we have cut it short.

Otherwise a model that has trained for seconds would take the place of a real checkpoint.
"""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .imports import after_import, never_compiled

KEEP_VARIABLE = "MODELPROFILE_KEEP_FILES_BEFORE"
"""The run's start, in nanoseconds since 1970."""
_REFUSAL = "refusal"
_EVENTS = frozenset(("open", "os.rename", "os.remove", "shutil.rmtree"))
_CACHES = re.compile(r"/(__pycache__|\.cache|\.triton|torchinductor_[^/]*)/")


class Keeper:
    def __init__(self, folder: Path, began_ns: int, await_stop: Callable[[], None]) -> None:
        self._folder, self._began_ns, self._await_stop = folder, began_ns, await_stop

    def install(self) -> None:
        @never_compiled
        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in _EVENTS:
                return
            if event == "open":
                if arguments[2] & os.O_TRUNC:
                    self._keep(arguments[0], is_written=True)
            elif arguments[-1] in (None, -1):  # Not relative to a descriptor, as it is within rmtree.
                self._keep(arguments[0], is_written=event == "os.rename")
                if event == "os.rename":
                    self._keep(arguments[1], is_written=False)

        sys.addaudithook(audit)
        # These two write from compiled code, which is not audited.
        after_import("torch", lambda torch: self._wrap(torch.serialization, "_open_zipfile_writer", 0))
        after_import("safetensors", lambda safetensors: self._wrap(safetensors, "serialize_file", 1))

    def _wrap(self, module: ModuleType, name: str, position: int) -> None:
        if not (write := getattr(module, name, None)):
            return

        @functools.wraps(write)
        def keep_and_write(*arguments: Any, **options: Any) -> Any:
            for target in arguments[position : position + 1]:
                self._keep(target, is_written=True)
            return write(*arguments, **options)

        setattr(module, name, keep_and_write)

    def _keep(self, target: object, is_written: bool) -> None:
        """`is_written` when its content may change; if only its name goes, a hard link keeps it at no cost."""
        if not isinstance(target, str | bytes | os.PathLike):
            return
        with contextlib.suppress(OSError, ValueError):  # It is not there, which the script will find for itself.
            path = Path(os.fsdecode(target)).absolute()
            path = path.resolve() if is_written else path
            for file in list(path.rglob("*")) if path.is_dir() and not path.is_symlink() else [path]:
                if self._is_original(file):
                    self._copy(file, is_written)

    def _is_original(self, file: Path) -> bool:
        found = file.lstat()
        has_content = stat.S_ISLNK(found.st_mode) or (stat.S_ISREG(found.st_mode) and found.st_size > 0)
        return has_content and found.st_ctime_ns < self._began_ns and not _CACHES.search(str(file))

    def _copy(self, file: Path, is_written: bool) -> None:
        kept = self._folder / hashlib.sha256(bytes(file)).hexdigest()
        partial = kept.with_suffix(f".{threading.get_native_id()}")
        if kept.with_suffix(".path").is_symlink():
            return
        try:
            if is_written or file.lstat().st_dev != self._folder.stat().st_dev or file.is_symlink():
                shutil.copy2(file, partial, follow_symlinks=False)
            else:
                os.link(file, partial)
            # Of ranks that write one file at once, only the first to get here has copied it unchanged.
            with contextlib.suppress(FileExistsError):
                os.link(partial, kept, follow_symlinks=False)
                kept.with_suffix(".path").symlink_to(file)
            partial.unlink()
        except OSError:
            if not os.path.lexists(file):  # Another rank has just kept it and removed it.
                return
            partial.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # A short link takes no room, on a disk that may have none.
                (self._folder / _REFUSAL).symlink_to(file.name)
            self._await_stop()


def refusal(folder: Path) -> str | None:
    """Why a process of the script is waiting to be stopped, if it could not keep a file."""
    if not (folder / _REFUSAL).is_symlink():
        return None
    return (
        f"The script was stopped before it replaced {(folder / _REFUSAL).readlink()}, since no copy could be kept. "
        "Point TMPDIR at a disk with room, or set script.runToEnd to let it write."
    )


def put_back(folder: Path, say: Callable[[str], None]) -> list[str]:
    """Return a note for each file that could not be put back."""
    notes = []
    for record in sorted(folder.glob("*.path")):
        file, kept = record.readlink(), record.with_suffix("")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            # In two moves, so that the file is never half there.
            shutil.move(kept, beside := file.with_name(f".{kept.name}"))
            kept = beside
            kept.replace(file)
            kept.unlink(missing_ok=True)  # Renaming does nothing if both names are of one file.
            say(f"Put back {file}, which the script had replaced or deleted")
        except OSError as error:
            rescued = shutil.move(kept, Path(tempfile.mkdtemp(prefix="modelprofile-original-"), file.name))
            notes.append(f"The script replaced {file}, which could not be put back ({error.strerror}): see {rescued}.")
    return notes
