"""`kubectl modelprofile tensorboard`."""

import json
import re
import subprocess
from argparse import Namespace

from modelprofile.api.children import TENSORBOARD_PORT, tensorboard_name
from modelprofile.api.status import Condition, Reason, Status

from ..errors import CommandError, Exit
from ..output import note
from .following import follow
from .kubectl import PROFILES, Kubectl, explain

_WILL_NOT_START = (Reason.INVALID_SPEC, Reason.NAME_CONFLICT, Reason.POD_REJECTED, Reason.VOLUME_UNAVAILABLE, "Stopped")


def execute(options: Namespace) -> Exit:
    kubectl, name = Kubectl(options), options.name
    if not kubectl.profile(name)["spec"]["tensorboard"]["enabled"]:
        change = json.dumps({"spec": {"tensorboard": {"enabled": True}}})
        raise CommandError(
            f"{name} has no TensorBoard; this starts one, and repeats no run: "
            f"kubectl patch {PROFILES.partition('.')[0]} {name} --type=merge -p '{change}'"
        )
    status = follow(kubectl, name, _is_settled, say=lambda status: _condition(status).message)
    if _condition(status).status != "True":
        raise CommandError(f"TensorBoard is not running: {_condition(status).message}")
    ports = f"{options.port or ''}:{TENSORBOARD_PORT}"
    command = kubectl.command("port-forward", f"svc/{tensorboard_name(name)}", ports)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as forward:
        try:
            lines, announced = list[str](), ""
            for line in forward.stdout or ():
                lines = [*lines[-2:], line]
                if not announced and (port := re.match(r"Forwarding from \S+:(\d+) ", line)):
                    print(announced := f"http://localhost:{port[1]}/", flush=True)
                    note("Press Ctrl-C to stop.")
        finally:
            forward.terminate()
    if any("address already in use" in line or "unable to listen" in line.lower() for line in lines):
        raise CommandError(f"port {options.port} is taken on this machine; give --port 0 for a free one")
    raise explain(lines[-1] if lines else "")


def _condition(status: Status) -> Condition:
    condition = next((each for each in status.conditions or () if each.type == "TensorBoardReady"), None)
    if condition is None:
        raise CommandError(f"TensorBoard is not running: {status.message}")
    return condition


def _is_settled(status: Status) -> bool:
    return _condition(status).status == "True" or _condition(status).reason in _WILL_NOT_START
