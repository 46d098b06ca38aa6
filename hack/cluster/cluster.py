"""Starts and stops the one-node cluster."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

import psutil

from ..tools import CHART, ROOT, ensure_debian_packages, kubernetes_program
from . import images
from .kubectl import Kubectl, wait_for
from .node import NODE_NAME

SYSTEM_NAMESPACE = "modelprofile-system"
GPUS = 4
"""The scheduler counts them as it would real ones; a pod gets no device."""
_VOLUMES = 120
_DEBIAN_PACKAGES = {
    "containerd": "containerd",
    "runc": "runc",
    "containernetworking-plugins": "/usr/lib/cni/bridge",
    "nftables": "nft",
    "iptables": "iptables",
    "conntrack": "conntrack",
    "iproute2": "ip",
    "buildah": "buildah",
    "busybox-static": "/usr/share/doc/busybox-static/copyright",
    "mmdebstrap": "mmdebstrap",
    "openssl": "openssl",
}


def restricted_namespace(name: str) -> dict[str, Any]:
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


class Cluster:
    def __init__(self, state: Path) -> None:
        self.state = state
        self.kubectl = Kubectl(state / "kubeconfig")

    @classmethod
    def start(cls) -> Self:
        if sys.platform != "linux" or os.geteuid():
            raise SystemExit(
                "The throwaway cluster needs Linux and root. docs/install.md shows how to use kind instead."
            )
        ensure_debian_packages(_DEBIAN_PACKAGES)
        kubernetes_program("kubelet")
        # Outside the checkout, whose path may be too long for a socket's.
        cluster = cls(Path(tempfile.mkdtemp(prefix="modelprofile-cluster-", dir="/var/tmp")))
        try:
            cluster._boot()
        except BaseException:
            print(*(log.read_text()[-1000:] for log in cluster.state.glob("logs/*")), sep="\n", file=sys.stderr)
            cluster.stop()
            raise
        return cluster

    @property
    def host_address(self) -> str:
        """Where pods reach this machine."""
        return (self.state / "host-address").read_text()

    def install(self, **values: Any) -> None:
        """Build and load our images, and install or upgrade the chart."""
        for target, image in (("tools", images.TOOLS), ("runner", images.RUNNER)):
            print(f"Building and loading {image}", file=sys.stderr)
            images.build(target, image)
            images.load(image, self.state)
        system = self.kubectl.within(SYSTEM_NAMESPACE)
        system.apply(restricted_namespace(SYSTEM_NAMESPACE))
        # The tags never change, so an operator that is running has to be replaced by hand.
        system("delete", "pods", "--all")
        ours = {
            "image": images.TOOLS,
            "runnerImage": images.RUNNER,
            "policy": {"expose": ["PortForward", "ClusterIP", "NodePort"]},
            "targets": {"enabled": True},
        }
        system.helm("upgrade", "--install", "--wait", "modelprofile", str(CHART), values=ours | values)
        system("rollout", "status", "deployment/modelprofile")

    def folder_of(self, namespace: str, claim: str) -> Path:
        """Where a claim's files lie on this machine."""
        volume = wait_for(lambda: self.kubectl.within(namespace).get("pvc", claim)["spec"].get("volumeName"), claim)
        return self.state / "volumes" / str(volume)

    def process(self) -> psutil.Process | None:
        with contextlib.suppress(OSError, psutil.Error):
            process = psutil.Process(int((self.state / "pid").read_text()))
            return process if str(self.state) in process.cmdline() else None
        return None

    def stop(self) -> None:
        if process := self.process():
            inside = process.children(recursive=True)
            process.kill()
            psutil.wait_procs([process, *inside], timeout=10)
        shutil.rmtree(self.state, ignore_errors=True)

    def _boot(self) -> None:
        slot = next(slot for slot in range(256) if not Path(f"/sys/class/net/mprof{slot}").exists())
        link, host, node = f"mprof{slot}", f"10.213.{slot}.1", f"10.213.{slot}.2"
        (self.state / "host-address").write_text(host)
        (self.state / "logs").mkdir()
        isolated = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        with (self.state / "logs" / "node").open("wb") as log:
            command = [*isolated, sys.executable, "-m", "hack.cluster.node", str(self.state), node]
            pid = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=ROOT, start_new_session=True
            ).pid
        (self.state / "pid").write_text(str(pid))
        wait_for(psutil.Process(pid).children, "the cluster's namespaces")
        for change in (
            f"link add {link} type veth peer name eth0 netns {pid}",
            f"addr add {host}/30 dev {link}",
            f"link set {link} up",
        ):
            subprocess.run(["ip", *change.split()], check=True)

        images.build_pause()
        wait_for((self.state / "containerd.sock").exists, "containerd")
        images.load(images.PAUSE, self.state)
        (self.state / "images-loaded").touch()
        wait_for(self.kubectl.kubeconfig.exists, "the kubeconfig")
        wait_for(lambda: self.kubectl("wait", "--for=condition=Ready", f"node/{NODE_NAME}", "--timeout=2s"), "the node")
        gpus = f'{{"status": {{"capacity": {{"nvidia.com/gpu": "{GPUS}"}}}}}}'
        self.kubectl("patch", "node", NODE_NAME, "--subresource=status", "--type=merge", f"--patch={gpus}")
        self._add_storage()

    def _add_storage(self) -> None:
        """A default class with a pool of volumes. They are `local` ones, since Kubernetes skips fsGroup on hostPath."""
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        objects: list[dict[str, Any]] = [
            {
                "apiVersion": "storage.k8s.io/v1",
                "kind": "StorageClass",
                "metadata": {"name": "local", "annotations": default},
                "provisioner": "kubernetes.io/no-provisioner",
            }
        ]
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}]}
        for number in range(_VOLUMES):
            folder = self.state / "volumes" / f"local-{number}"
            folder.mkdir(parents=True)
            folder.chmod(0o777)
            volume = {
                "storageClassName": "local",
                "capacity": {"storage": "1Ti"},
                "accessModes": ["ReadWriteOnce", "ReadWriteMany", "ReadOnlyMany"],
                "local": {"path": str(folder)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
            }
            objects.append(
                {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": folder.name}, "spec": volume}
            )
        self.kubectl.apply(*objects, flags=("--server-side",))
