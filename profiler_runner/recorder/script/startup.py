"""What every Python process of a script does as it starts."""

import faulthandler
import importlib
import os
import signal
import sys

from ..processes import SHOW_STACKS
from ..scratch import Scratch
from .imports import after_import
from .originals import KEEP_VARIABLE, Keeper


def start() -> None:
    if sys.stderr:
        faulthandler.enable()
        faulthandler.register(SHOW_STACKS)
    if began := os.environ.get(KEEP_VARIABLE):
        Keeper(Scratch().originals, int(began), await_stop).install()
    after_import("torch", lambda _: importlib.import_module(".attach", __package__).attach())


def await_stop() -> None:
    """The supervisor kills this process while it waits here, so that no more of the script runs."""
    try:
        Scratch().wait_for_supervisor()
    finally:  # The supervisor has gone, or a handler of the script's has raised: neither may let the script go on.
        os.kill(os.getpid(), signal.SIGKILL)
