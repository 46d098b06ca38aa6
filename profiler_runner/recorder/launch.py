"""The command that starts the workload on this node."""

import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from .scratch import PROGRAM, Plan

SCRIPT_VARIABLE = "MODELPROFILE_SCRIPT"
"""Set for a script's processes; sitecustomize does nothing without it."""
RENDEZVOUS_PORT = 29500
GKE_DRIVER = Path("/usr/local/nvidia/lib64")
"""Where GKE mounts the driver, which an image not made for it does not search."""


@dataclass
class Launch:
    command: list[str]
    environment: dict[str, str]
    folder: str | None


def own_command(role: str) -> list[str]:
    return [sys.executable, "-u", "-B", str(PROGRAM), role]


def plan_launch(plan: Plan) -> Launch:
    # By default Kineto keeps quiet about CUPTI's errors, which are why kernels go missing. It logs them as warnings.
    environment = {"KINETO_LOG_LEVEL": "2", "PYTHONUNBUFFERED": "1", **os.environ}
    if not plan.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    elif GKE_DRIVER.is_dir():
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(
            filter(None, (environment.get("LD_LIBRARY_PATH"), str(GKE_DRIVER)))
        )
    command = plan.script["command"] if plan.script else own_command("model")
    if plan.script:
        search_path = filter(None, (str(PROGRAM), environment.get("PYTHONPATH")))
        environment |= {SCRIPT_VARIABLE: "1", "PYTHONPATH": os.pathsep.join(search_path)}
        # Run from a virtual environment that is not active, `python` should still be the one that has torch.
        environment["PATH"] = os.pathsep.join((str(Path(sys.executable).parent), environment.get("PATH", os.defpath)))
    ranks = max(plan.gpus, 1)
    if plan.script.get("launcher") == "Torchrun" or (plan.is_training and ranks * plan.nodes > 1):
        # torchrun's own way of running a Python file is kept, for commands such as `train.py --epochs 2`.
        how = [] if command[0].endswith(".py") else ["--no-python"]
        command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *how, *command]
        environment |= _rendezvous(plan)
    elif plan.nodes > 1:
        environment |= _rendezvous(plan) | {"RANK": str(plan.node), "WORLD_SIZE": str(plan.nodes)}
    return Launch(command, environment, plan.script.get("workingDir"))


def _rendezvous(plan: Plan) -> dict[str, str]:
    """Under the names that init_process_group and Lightning read, and with PET_ for any torchrun."""
    port = RENDEZVOUS_PORT
    if plan.nodes == 1:  # Outside a pod, another job may have the usual port.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
    meeting = {"MASTER_ADDR": plan.first_node_address, "MASTER_PORT": str(port), "NODE_RANK": str(plan.node)}
    return meeting | {f"PET_{name}": value for name, value in {**meeting, "NNODES": str(plan.nodes)}.items()}
