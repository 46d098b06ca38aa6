"""What a script's command says of its inputs."""

import hashlib
import os
import re
from collections.abc import Iterator

_PATH = re.compile(r".*/.*|.+\.[A-Za-z]\w*")
_PATH_OPTION = re.compile(r"(.*[-_.])?(checkpoint|ckpt|weights|resume|path|dir|file|output|out)", re.IGNORECASE)


def digest(words: list[str]) -> str:
    """Arguments can hold secrets."""
    return hashlib.sha256(repr(words).encode()).hexdigest()[:8]


def without_paths(command: list[str]) -> Iterator[str]:
    """A new checkpoint, or a new version of the script, is the very change that a budget is there to judge."""
    option = ""
    for argument in command:
        is_option = argument.startswith("-")
        if not is_option and (_PATH_OPTION.fullmatch(option) or _exists(argument)):
            yield "PATH"
        elif len(words := argument.split()) > 1:  # A command for a shell.
            yield from without_paths(words)
        elif "=" in argument:
            name, _, value = argument.partition("=")
            is_path = _PATH_OPTION.fullmatch(name) or _PATH.fullmatch(value) or _exists(value)
            yield f"{name}=PATH" if is_path else argument
        else:
            yield "PATH" if _PATH.fullmatch(argument) else argument
        option = argument if is_option and "=" not in argument else ""


def _exists(word: str) -> bool:
    """A number is a setting, even beside a folder of that name."""
    return not word.isdigit() and os.path.lexists(word)
