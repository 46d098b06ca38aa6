"""Usage: python -m hack.cluster up|demo|down"""

import os
import shutil
import sys
from pathlib import Path

from ..tools import ROOT, kubernetes_program
from .cluster import Cluster
from .demo import run_demo

_HANDLE = ROOT / ".cluster"


def _known_cluster() -> Cluster | None:
    state = _HANDLE / "state"
    return Cluster(state.readlink()) if state.is_symlink() else None


def down() -> None:
    if cluster := _known_cluster():
        cluster.stop()
    shutil.rmtree(_HANDLE, ignore_errors=True)


def up() -> Cluster:
    cluster = _known_cluster()
    if not cluster or not cluster.process():
        down()
        cluster = Cluster.start()
        (_HANDLE / "bin").mkdir(parents=True)
        (_HANDLE / "state").symlink_to(cluster.state)
        kubeconfig = shutil.copy(cluster.kubectl.kubeconfig, _HANDLE / "kubeconfig")
        os.chown(kubeconfig, int(os.environ.get("SUDO_UID", -1)), -1)
        for program in ("kubectl", "helm"):
            (_HANDLE / "bin" / program).symlink_to(kubernetes_program(program))
        for plugin in ("kubectl-modelprofile", "kubectl_complete-modelprofile"):
            (_HANDLE / "bin" / plugin).symlink_to(Path(sys.executable).with_name(plugin))
    cluster.install()
    print("The cluster is up: export KUBECONFIG=$PWD/.cluster/kubeconfig PATH=$PWD/.cluster/bin:$PATH")
    return cluster


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["up"]:
            up()
        case ["demo"]:
            run_demo(up())
        case ["down"]:
            down()
        case _:
            raise SystemExit(__doc__)
