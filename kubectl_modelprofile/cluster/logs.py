"""`kubectl modelprofile logs`."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from modelprofile.api.children import PREPARE, PROFILE
from modelprofile.api.report import LOG_FILE
from modelprofile.api.status import Phase, Status

from ..errors import CommandError, Exit
from .following import follow, progress
from .kubectl import Kubectl, explain
from .stored_results import stored_results


def execute(options: Namespace) -> Exit:
    with stored_results(options.name, options) as results:
        if results.wants_current:
            if options.follow:
                results.status = follow(results.kubectl, results.name, _has_begun, say=progress)
            if _print_pod_log(results.kubectl, results.status, options):
                return Exit.DONE
            status = results.status
            if not status.finished or not status.start_time or options.container != PROFILE:
                raise CommandError(f"{options.name} has no log. {progress(status) if status.phase else ''}")
        elif options.container != PROFILE:
            raise CommandError(f"only the log of the container {PROFILE} is kept with a run's results")
        # The pod has gone, and the results folder has the log.
        name = f"node{options.node}-{LOG_FILE}" if options.node else LOG_FILE
        with tempfile.TemporaryDirectory() as copy:
            results.fetch(results.find(), Path(copy), name)
            sys.stdout.buffer.write(Path(copy, name).read_bytes())
    return Exit.DONE


def _has_begun(status: Status) -> bool:
    return status.finished or status.phase is Phase.RUNNING


def _print_pod_log(kubectl: Kubectl, status: Status, options: Namespace) -> bool:
    """Returns whether there was one."""
    pods = [each.name for each in status.instances or ()]
    pod = next((name for name in pods if name.startswith(f"{status.job_name}-{options.node}-") or len(pods) == 1), None)
    if not pod or not (_has_begun(status) or options.container == PREPARE):
        return False
    arguments = ["logs", pod, f"--container={options.container}", *(["--follow"] if options.follow else [])]
    done = subprocess.run(kubectl.command(*arguments), stderr=subprocess.PIPE, text=True)
    if done.returncode and ("Forbidden" in done.stderr or not status.finished):
        raise explain(done.stderr)
    return not done.returncode
