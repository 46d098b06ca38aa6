"""`modelprofile tensorboard FOLDER`."""

import logging
import os
import signal
from importlib.util import find_spec

from modelprofile.report.tensorboard_runs import published_runs
from modelprofile.storage import Location, StorageError

from ..errors import CommandError, Exit
from ..output import note


def serve(results: Location, port: int) -> Exit:
    try:
        if not published_runs(results):
            raise CommandError(
                f"there is no results folder in {results}; for a trace, `modelprofile analyze --output` writes one"
            )
    except StorageError as error:
        raise CommandError(str(error)) from None
    if not 0 <= port <= 65535:
        raise CommandError("--port takes a number from 0 to 65535")
    if not find_spec("torch_tb_profiler"):
        raise CommandError(
            "this needs TensorBoard and torch-tb-profiler, which modelprofile's extra [tensorboard] installs"
        )
    from tensorboard.program import TensorBoardServerException

    from modelprofile.report.tensorboard_server import configured_server

    logging.disable(logging.WARNING)  # Of the tabs that we leave out, and of workers' names.
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    with configured_server(results, "127.0.0.1", port, half_of_memory) as server:
        try:
            print(f"{server.launch()}#modelprofile", flush=True)
        except TensorBoardServerException as error:
            raise CommandError(f"{error.msg}; give --port 0 for a free one") from None
        note("Press Ctrl-C to stop.")
        signal.pause()
    return Exit.DONE
