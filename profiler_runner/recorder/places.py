"""Places in Python code, and whose code they are."""

import re
from pathlib import Path

from .contract import Place

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")
_STANDARD = re.compile(r".*/lib(?:64)?/python\d[\d.]*t?/(.+)")
_OURS = f"/{Path(__file__).parent.name}/"


def is_ours(file: str) -> bool:
    return _OURS in file


def place_of(function: str, file: str, line: int, folder: str) -> Place:
    """`folder` is the script's own, which is left out of the names of its files."""
    if installed := _INSTALLED.fullmatch(file):
        return Place(function, installed[1], line, "Torch" if installed[1].startswith("torch/") else "Library")
    if standard := _STANDARD.fullmatch(file):
        return Place(function, standard[1], line, "Python")
    is_generated = file.startswith("<") and file not in ("<string>", "<stdin>")
    if is_generated or "/torchinductor_" in file:
        return Place(function, Path(file).name, line, "Python" if file.startswith("<frozen") else "Torch")
    return Place(function, file.removeprefix(f"{folder}/"), line, "User")
