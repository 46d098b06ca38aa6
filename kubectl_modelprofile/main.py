"""`modelprofile`, also installed as `kubectl-modelprofile`."""

import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from .arguments import build_parser, parse
from .errors import CommandError, Exit


class _Pipe(io.FileIO):
    """A reader such as `head` may leave early. The command goes on, since its exit status can be a verdict."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _outlasting_its_reader(stream: Any) -> Any:
    if stream is None or stream.isatty():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(
        pipe, stream.encoding, stream.errors, line_buffering=stream.line_buffering or stream.write_through
    )


def complete_for_kubectl() -> int:
    """kubectl runs `kubectl_complete-modelprofile` with the words so far, and reads a choice from each line."""
    import shlex

    from argcomplete.finders import CompletionFinder

    *words, partial = sys.argv[1:] or [""]
    line = f"{shlex.join(['modelprofile', *words])} {partial}"
    os.environ.update(_ARGCOMPLETE="1", _ARGCOMPLETE_IFS="\n", COMP_LINE=line, COMP_POINT=str(len(line)))
    finder = CompletionFinder()
    finder(build_parser(), exit_method=lambda _: print(flush=True), output_stream=sys.stdout, append_space=False)
    return Exit.DONE


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(parser)
    options = parse(parser, sys.argv[1:] if arguments is None else arguments)
    sys.stdout, sys.stderr = map(_outlasting_its_reader, (sys.stdout, sys.stderr))
    # As Ctrl-C does, so that a port-forward, a recorder or a half-written folder is not left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A command's module is imported only when it runs, which keeps --help quick.
    command = importlib.import_module(f".{options.module}", __package__)
    try:
        status: int = command.execute(options)
        sys.stdout.flush()
        return status
    except CommandError as error:
        from .output import complain

        complain(str(error))
        return error.status
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
