"""What every Python process of a script does as it starts."""

import faulthandler
import importlib
import os
import signal
import sys

from ..processes import SHOW_STACKS, allow_sampling
from ..scratch import Scratch
from .imports import after_import
from .originals import KEEP_VARIABLE, Keeper

SUPERVISOR_VARIABLE = "MODELPROFILE_SUPERVISOR"
"""Its PID; sitecustomize does nothing without it."""


def start() -> None:
    if sys.stderr:
        faulthandler.enable()
        faulthandler.register(SHOW_STACKS)
    allow_sampling(supervisor := int(os.environ[SUPERVISOR_VARIABLE]))
    os.register_at_fork(after_in_child=lambda: allow_sampling(supervisor))
    if began := os.environ.get(KEEP_VARIABLE):
        Keeper(Scratch().originals, int(began), await_stop).install()
    after_import("torch", lambda _: importlib.import_module(".attach", __package__).attach())


def await_stop() -> None:
    """The supervisor kills this process while it waits here, so that no more of the script runs."""
    try:
        Scratch().wait_for_supervisor()
    finally:  # The supervisor has gone, or a handler of the script's has raised: neither may let the script go on.
        os.kill(os.getpid(), signal.SIGKILL)
