"""`kubectl modelprofile logs`."""

import subprocess
import sys
from argparse import Namespace

from modelprofile.api.children import PREPARE, PROFILE
from modelprofile.api.report import LOG_FILE
from modelprofile.api.status import Phase, Status

from ..errors import CommandError, Exit
from .following import follow, progress
from .kubectl import Kubectl, explain
from .results import fetched_file


def execute(options: Namespace) -> Exit:
    kubectl = Kubectl(options)
    if options.follow:
        status = follow(
            kubectl, options.name, lambda status: status.finished or status.phase is Phase.RUNNING, say=progress
        )
    else:
        status = Status.model_validate(kubectl.profile(options.name).get("status", {}))
    pods = [each.name for each in status.instances or ()]
    pod = next((name for name in pods if name.startswith(f"{status.job_name}-{options.node}-") or len(pods) == 1), None)
    if pod and (status.finished or status.phase is Phase.RUNNING or options.container == PREPARE):
        arguments = ["logs", pod, f"--container={options.container}", *(["--follow"] if options.follow else [])]
        done = subprocess.run(kubectl.command(*arguments), stderr=subprocess.PIPE, text=True)
        if not done.returncode:
            return Exit.DONE
        if "Forbidden" in done.stderr or not status.finished:
            raise explain(done.stderr)
    if not status.results_path or options.container != PROFILE:
        raise CommandError(f"{options.name} has no log. {progress(status) if status.phase else ''}")
    # The pod has gone, and the results folder has the log.
    with fetched_file(options.name, options, f"node{options.node}-{LOG_FILE}" if options.node else LOG_FILE) as log:
        sys.stdout.buffer.write(log.read_bytes())
    return Exit.DONE
