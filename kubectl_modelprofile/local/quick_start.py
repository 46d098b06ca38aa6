"""Loads `modelprofile analyze` quickly, since a small trace's time is mostly imports."""

import gc
import os
from argparse import Namespace

from ..errors import Exit


def execute(options: Namespace) -> Exit:
    # Analysis multiplies no matrices, so numpy's BLAS need start no threads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    # Modules are no garbage, so the collector need not search them, neither while they load nor at the end.
    gc.disable()
    from modelprofile.api.base import Record, Settings

    # Only the CRD needs the fields' docstrings, which pydantic finds by parsing each model's source.
    Record.model_config["use_attribute_docstrings"] = Settings.model_config["use_attribute_docstrings"] = False
    from . import analyze

    gc.freeze()
    gc.enable()
    return analyze.execute(options)
