"""`modelprofile`, also installed as `kubectl-modelprofile`."""

import importlib
import os
import sys
from collections.abc import Sequence

from .arguments import build_parser
from .errors import CommandError, Exit


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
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
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; without this Python reports the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.DONE
