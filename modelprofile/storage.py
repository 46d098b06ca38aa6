"""Files by path or URL, through fsspec. Errors name the location and never a credential."""

import atexit
import importlib.util
import logging
import os
import re
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

from .api.storage import SECRET_FOLDER, is_url

_AZURE_HTTPS = re.compile(r"https://([a-z0-9]+)\.blob\.core\.windows\.net/(.*)", re.S)
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_.*(KEY|KEY_ID|SECRET|TOKEN|STRING|PASSWORD)")
_PART_BYTES = 16 << 20
# The library for each kind of URL, and our extra that has it.
_CLIENTS = {
    "s3": ("s3fs", "s3"),
    "gs": ("gcsfs", "gcs"),
    "az": ("adlfs", "azure"),
    **dict.fromkeys(("http", "https"), ("aiohttp", "http")),
}


class StorageError(OSError):
    pass


class Location:
    def __init__(self, location: str | Path) -> None:
        self.text = str(location).rstrip("/") or "/"
        self.is_remote = is_url(self.text)

    def __str__(self) -> str:
        # A query can be a signature.
        return self.text.partition("?")[0] if self.text.startswith("http") else self.text

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.text}/{quote(name) if _AZURE_HTTPS.match(self.text) else name}")

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.text.rpartition("/")[0])

    def is_file(self) -> bool:
        with self._opened() as (system, path):
            try:
                return bool(system.info(path)["type"] == "file")
            except FileNotFoundError:
                return False

    def files(self) -> list[str]:
        """Every file below, relative to here."""
        with self._opened() as (system, path):
            found = (name.removeprefix(f"{path}/") for name in system.find(path) if name.startswith(f"{path}/"))
            # A key may be any text, and these become paths on this machine.
            return [
                name for name in found if not {"", ".", ".."} & set(re.split(r"[/\\]", name)) and ":" not in name[:2]
            ]

    def children(self) -> list[str]:
        with self._opened() as (system, path):
            try:
                return [PurePosixPath(name).name for name in system.ls(path, detail=False)]
            except FileNotFoundError:
                return []

    def read_bytes(self) -> bytes:
        with self._opened() as (system, path):
            return bytes(system.cat_file(path))

    def download(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._opened() as (system, path):
            if system.info(path)["type"] == "directory":
                raise StorageError(f"{self}: it is a folder, not a file")
            _copy(system.open(path, "rb", block_size=_PART_BYTES), target.open("wb"))

    def upload(self, source: Path) -> None:
        """In parts, each retried by the provider's client. The file appears whole or not at all."""
        with self._opened() as (system, path):
            if self.is_remote:
                _copy(source.open("rb"), system.open(path, "wb", block_size=_PART_BYTES))
            else:
                partial = Path(f"{path}.part")
                partial.parent.mkdir(parents=True, exist_ok=True)
                _copy(source.open("rb"), partial.open("wb"))
                partial.replace(path)

    def remove(self) -> None:
        with self._opened() as (system, path):
            if self.is_remote:
                system.rm_file(path)
            else:
                Path(path).unlink()

    def remove_folder(self, last: str) -> None:
        """The file `last` goes last, so that a removal that is cut short can be found and finished."""
        if self.is_remote:
            for name in sorted(self.files(), key=lambda name: name == last):
                (self / name).remove()
            return
        with self._opened() as (_, path):
            if Path(path).is_symlink():  # What it leads to was put there by someone else.
                return
            for entry in sorted(Path(path).iterdir(), key=lambda entry: entry.name == last):
                shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
            Path(path).rmdir()

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        import fsspec

        # The clients log requests, with their addresses and sometimes their headers.
        for client in ("gcsfs", "s3fs", "adlfs", "azure", "botocore", "aiobotocore", "fsspec", "asyncio"):
            logging.getLogger(client).setLevel(logging.CRITICAL)
        url, options = _for_fsspec(self.text)
        protocol = url.partition("://")[0] if self.is_remote else "file"
        if protocol in _CLIENTS and not importlib.util.find_spec(library := _CLIENTS[protocol][0]):
            remedy = f"install it beside modelprofile, as the extra [{_CLIENTS[protocol][1]}] does"
            raise StorageError(f"{self}: this needs {library}; {remedy}")
        try:
            system = fsspec.filesystem(protocol, use_listings_cache=False, **options)
            _close_before_the_loop_stops(system)
            yield system, system._strip_protocol(url)
        except Exception as error:
            if _is_ours(error):
                raise
            cause = "it, or its bucket, does not exist" if isinstance(error, FileNotFoundError) else _redacted(error)
            raise StorageError(f"{self}: {cause.replace(self.text, str(self))}") from None


def _close_before_the_loop_stops(system: object) -> None:
    """adlfs closes its client at exit on fsspec's loop, and prints a traceback if fsspec has stopped that first."""
    for closing in (reference.__callback__ for reference in weakref.getweakrefs(system)):
        if isinstance(closing, weakref.finalize) and closing.atexit:
            closing.atexit = False
            atexit.register(closing)


def _is_ours(error: Exception) -> bool:
    """A deadline of the caller's can fire in the middle of a transfer."""
    return type(error).__module__.startswith("modelprofile.")


def _copy(source: Any, target: Any) -> None:
    with source, target:
        try:
            while part := source.read(_PART_BYTES):
                target.write(part)
        except BaseException:
            # Closing would otherwise commit the parts that were sent as a whole object.
            if hasattr(target, "discard"):
                with suppress(Exception):
                    target.discard()  # Or the parts would stay, and be paid for.
                target.closed = True
            raise


def _for_fsspec(url: str) -> tuple[str, dict[str, Any]]:
    if azure := _AZURE_HTTPS.fullmatch(url):
        if "?" in url:
            raise StorageError(
                f"{Location(url)}: leave out the ? and its token, and give that as AZURE_STORAGE_SAS_TOKEN"
            )
        return f"az://{unquote(azure[2])}", {"account_name": azure[1], "anon": False}
    if url.startswith("az://"):
        return url, {"anon": False}
    if url.startswith("gs://") and "STORAGE_EMULATOR_HOST" in os.environ:
        return url, {"token": "anon"}  # As Google's own clients do.
    return url, {}


def _redacted(error: Exception) -> str:
    secrets = [value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)]
    secrets += [file.read_text(errors="replace").strip() for file in Path(SECRET_FOLDER).glob("[!.]*")]
    # A connection string is quoted in pieces.
    secrets += [part.partition("=")[2] for secret in secrets if ";" in secret for part in secret.split(";")]
    text = str(error) or type(error).__name__
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***") if len(secret) > 5 else text
    return " ".join(text.split())[:400].rstrip(".")
