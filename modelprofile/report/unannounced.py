"""Hides files from TensorBoard until they are complete.

TensorBoard finds files by name, in hidden folders too, and its profiler plugin reads a folder only once.
"""

from pathlib import Path

_PREFIX = "unannounced-"


def unannounced(path: Path) -> Path:
    """A name spelled backwards matches none of TensorBoard's patterns."""
    return path.with_name(_PREFIX + path.name[::-1])


def announce_all(folder: Path) -> None:
    for path in list(folder.glob(f"{_PREFIX}*")):
        path.rename(path.with_name(path.name.removeprefix(_PREFIX)[::-1]))
