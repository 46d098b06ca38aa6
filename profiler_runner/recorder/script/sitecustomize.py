"""prepare copies this file to the top of the recorder's folder, which is first on a script's PYTHONPATH."""

import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120
    if sys.version_info >= (3, 10) and os.environ.get("MODELPROFILE_SUPERVISOR"):
        __import__("modelprofile_recorder.script.startup", fromlist=["startup"]).start()
    # Step aside, so that the sitecustomize that this one hides runs too.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _start()
