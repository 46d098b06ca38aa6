"""`tensorboard`, on results here or in a bucket, or of a profile on a cluster."""

import sys
from argparse import Namespace
from pathlib import Path

from modelprofile.report.tensorboard_runs import published_runs
from modelprofile.storage import Location

from .cluster import tensorboard as on_cluster
from .errors import Exit
from .local.tensorboard import serve


def execute(options: Namespace) -> Exit:
    return serve(Location(options.name), options.port) if _names_results(options) else on_cluster.execute(options)


def _names_results(options: Namespace) -> bool:
    """A folder here may well have the name of a profile, so any sign of a cluster decides for that."""
    if "/" in options.name or options.name in (".", ".."):
        return True
    if options.namespace or options.context or options.kubeconfig or Path(sys.argv[0]).name.startswith("kubectl"):
        return False
    return bool(published_runs(Location(options.name)))
