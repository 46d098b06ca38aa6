"""The command that starts the workload on this node."""

import os
import socket
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from .contract import Plan
from .scratch import PROGRAM

RENDEZVOUS_PORT = 29500
GKE_DRIVER = Path("/usr/local/nvidia/lib64")
"""Where GKE mounts the driver, which an image not made for it does not search."""


@dataclass
class Launch:
    command: list[str]
    environment: dict[str, str]
    folder: str | None = None


def own_launch(plan: Plan, role: str) -> Launch:
    return Launch([sys.executable, "-u", "-B", str(PROGRAM), role], workload_environment(plan))


def workload_environment(plan: Plan) -> dict[str, str]:
    # By default Kineto keeps quiet about CUPTI's errors, which are why kernels go missing. It logs them as warnings.
    environment = {"KINETO_LOG_LEVEL": "2", "PYTHONUNBUFFERED": "1", **os.environ}
    if not plan.gpus:
        return environment | {"CUDA_VISIBLE_DEVICES": ""}
    if GKE_DRIVER.is_dir():
        environment["LD_LIBRARY_PATH"] = join_paths(environment.get("LD_LIBRARY_PATH"), GKE_DRIVER)
    if not plan.is_local:
        # NCCL 2.24 to 2.26.4 would make NUMA calls, which a restricted pod may not, and fail instead of falling back.
        environment.setdefault("NCCL_CUMEM_HOST_ENABLE", "0")
    return environment


def join_paths(*paths: str | Path | None) -> str:
    return os.pathsep.join(str(path) for path in paths if path)


def for_each_gpu(launch: Launch, plan: Plan) -> Launch:
    # torchrun's own way of running a Python file is kept, for commands such as `train.py --epochs 2`.
    how = [] if launch.command[0].endswith(".py") else ["--no-python"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={max(plan.gpus, 1)}", *how]
    return replace(launch, command=torchrun + launch.command, environment=launch.environment | _rendezvous(plan))


def for_each_node(launch: Launch, plan: Plan) -> Launch:
    if plan.nodes == 1:
        return launch
    place = {"RANK": str(plan.node), "WORLD_SIZE": str(plan.nodes)}
    return replace(launch, environment=launch.environment | _rendezvous(plan) | place)


def _rendezvous(plan: Plan) -> dict[str, str]:
    """Under the names that init_process_group and Lightning read, and with PET_ for any torchrun."""
    port = RENDEZVOUS_PORT
    if plan.nodes == 1:  # Outside a pod, another job may have the usual port.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
    meeting = {"MASTER_ADDR": plan.first_node_address, "MASTER_PORT": str(port), "NODE_RANK": str(plan.node)}
    return meeting | {f"PET_{name}": value for name, value in {**meeting, "NNODES": str(plan.nodes)}.items()}
