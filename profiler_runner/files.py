"""Finds the files that a spec names, fetching those in object storage."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelprofile.api.run import RunError
from modelprofile.api.status import Reason
from modelprofile.api.storage import is_url
from modelprofile.storage import Location, StorageError

_LISTED = 8


class Files:
    def __init__(self, base: Path, downloads: Path) -> None:
        self._base = base
        self._folders = (downloads / str(number) for number in itertools.count())

    def locate(self, name: str) -> str:
        return name if is_url(name) else str(self._base / name)

    def find(self, name: str, field: str) -> Path:
        if is_url(name):
            with _fetching(field):
                Location(name).download(target := next(self._folders) / Location(name).name)
            return target
        path = self._base / name
        try:
            path.open("rb").close()
        except PermissionError:
            message = f"User {os.getuid()} may not read {path}. Change its permissions, or set pod.runAsUser."
        except IsADirectoryError:
            message = f"{path} is a folder. Point {field} at a file in it."
        except OSError:
            message = _absent(path, field)
        else:
            return path
        raise RunError(Reason.MODEL_NOT_FOUND, message)

    def find_folder(self, name: str, field: str) -> str:
        """A name that is neither a path nor a URL is left for the hub."""
        if is_url(name):
            source, folder = Location(name), next(self._folders)
            with _fetching(field):
                # First, so that a wrong folder fails before much is fetched.
                for file in dict.fromkeys(["config.json", *source.files()]):
                    (source / file).download(folder / file)
            return str(folder)
        if (self._base / name).is_dir():
            return str(self._base / name)
        if name.startswith(("/", ".")):
            raise RunError(Reason.MODEL_NOT_FOUND, _absent(self._base / name, field))
        return name


@contextmanager
def _fetching(field: str) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise RunError(Reason.MODEL_NOT_FOUND, f"Cannot fetch {error}. Correct {field} or the credentials.") from None


def _absent(path: Path, field: str) -> str:
    folder = next(parent for parent in path.parents if os.access(parent, os.R_OK) and parent.is_dir())
    names = sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    held = f"{', '.join(names[:_LISTED]) or 'nothing'}{' and more' if len(names) > _LISTED else ''}"
    return f"{path} does not exist; {folder} holds {held}. Correct {field}, or mount its volume."
