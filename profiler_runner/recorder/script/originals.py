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
_EVENTS = frozenset(("open", "os.rename", "os.remove", "shutil.rmtree", "os.utime", "os.chmod", "os.chown", "os.link"))
_CACHES = re.compile(r"/(__pycache__|\.cache/huggingface|\.triton|torchinductor_[^/]*)/")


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
                    self._keep(arguments[0])
            elif arguments[-1] not in (None, -1):  # Relative to a descriptor, as within rmtree.
                return
            elif event == "os.rename":
                self._keep(arguments[1])
                self._keep(arguments[0], with_contents=True)
            elif event in ("os.remove", "shutil.rmtree"):
                self._keep(arguments[0], is_removed=True, with_contents=event == "shutil.rmtree")
            else:
                self._originals(arguments[0])  # These change its times, so it is marked as old now.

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
                self._keep(target)
            return write(*arguments, **options)

        setattr(module, name, keep_and_write)

    def _keep(self, target: object, is_removed: bool = False, with_contents: bool = False) -> None:
        """A folder counts only `with_contents`: tempfile, for one, opens the whole temporary folder for writing."""
        for file in self._originals(target, not is_removed, with_contents):
            self._copy(file, is_removed)

    def _originals(self, target: object, follow_link: bool = True, with_contents: bool = False) -> list[Path]:
        """The files there that are older than the run."""
        if not isinstance(target, str | bytes | os.PathLike):
            return []
        try:
            path = Path(os.fsdecode(target)).absolute()
            paths = [path, path.resolve()] if follow_link and path.is_symlink() and path.is_file() else [path]
            is_folder = with_contents and path.is_dir() and not path.is_symlink()
            return list(filter(self._is_original, path.rglob("*") if is_folder else paths))
        except (OSError, ValueError):  # It is not there, which the script will find for itself.
            return []

    def _is_original(self, file: Path) -> bool:
        found = file.lstat()
        has_content = stat.S_ISLNK(found.st_mode) or (stat.S_ISREG(found.st_mode) and found.st_size > 0)
        if not has_content or _CACHES.search(str(file)):
            return False
        # Once seen to be old, a file stays so under any name, although touching or linking it makes it look new.
        mark = self._folder / f"{found.st_dev}-{found.st_ino}-{found.st_size}.old"
        if found.st_ctime_ns >= self._began_ns:
            return mark.exists()
        with contextlib.suppress(OSError):
            mark.touch()
        return True

    def _copy(self, file: Path, is_removed: bool) -> None:
        kept = self._folder / hashlib.sha256(os.fsencode(file.parent.resolve() / file.name)).hexdigest()
        partial = kept.with_suffix(f".{threading.get_native_id()}")
        if kept.with_suffix(".path").is_symlink():
            return
        try:
            # When its only name goes, nothing can change it any more, and a hard link keeps it at no cost.
            found = file.lstat()
            if is_removed and found.st_nlink == 1 and found.st_dev == self._folder.stat().st_dev:
                os.link(file, partial, follow_symlinks=False)
            else:
                shutil.copy2(file, partial, follow_symlinks=False)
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
    notes, restored = [], []
    for record in sorted(folder.glob("*.path")):
        file, kept = record.readlink(), record.with_suffix("")
        if _is_unchanged(file, kept):  # The write failed, or the stop came first.
            continue
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            # In two moves, so that the file is never half there.
            shutil.move(kept, beside := file.with_name(f".{kept.name}"))
            kept = beside
            kept.replace(file)
            restored.append(file)
        except OSError as error:
            rescued = shutil.move(kept, Path(tempfile.mkdtemp(prefix="modelprofile-original-"), file.name))
            notes.append(f"The script replaced {file}, which could not be put back ({error.strerror}): see {rescued}.")
    for file in restored:
        say(f"Put back {file}, which the script had replaced or deleted")
    return notes


def _is_unchanged(file: Path, kept: Path) -> bool:
    if not os.path.lexists(file):
        return False
    now, before = file.lstat(), kept.lstat()
    return (now.st_size, now.st_mtime_ns) == (before.st_size, before.st_mtime_ns)
