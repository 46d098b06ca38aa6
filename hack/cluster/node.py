"""Process 1 of the cluster's own PID, mount and network namespaces: when it ends, all pods and mounts go with it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from .control_plane import SERVICE_NETWORK, ControlPlane
from .images import PAUSE
from .kubectl import wait_for

NODE_NAME = "node"
_POD_NETWORK = "10.244.0.0/24"
# The kubelet writes these machine-wide settings, so it gets private copies.
_KERNEL_SETTINGS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)
_PRIVATE_FOLDERS = ("/run", "/var/lib/kubelet", "/var/lib/cni", "/var/log/containers")


def _run(command: str, *paths: Path | str) -> None:
    subprocess.run([*command.split(), *paths], check=True)


def _isolate(state: Path, address: str) -> None:
    _run("mount --make-rshared /")
    for folder in _PRIVATE_FOLDERS:
        Path(folder).mkdir(parents=True, exist_ok=True)
        _run("mount -t tmpfs tmpfs", folder)
    for name in _KERNEL_SETTINGS:
        setting, copy = Path("/proc/sys", name), Path("/run", name.replace("/", "."))
        copy.write_text(setting.read_text())
        _run("mount --bind", copy, setting)
    wait_for(lambda: "eth0" in Path("/proc/net/dev").read_text(), "the link to the host")
    # No default route: pods reach the cluster and this machine, and nothing else.
    for change in (f"addr add {address}/30 dev eth0", "link set eth0 up", "link set lo up"):
        _run(f"ip {change}")
    _run(f"ip route add {SERVICE_NETWORK} dev eth0")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    (state / "cni").mkdir()


def _start_containerd(plane: ControlPlane) -> None:
    state = plane.state
    addresses = {"type": "host-local", "subnet": _POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipMasq": True, "ipam": addresses}
    (state / "cni" / "pods.conflist").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
    )
    (state / "containerd.toml").write_text(f"""
version = 2
root = "{state}/containerd"
state = "/run/containerd"
grpc.address = "{state}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{state}/cni"}}
# These let it run inside a container or a small virtual machine.
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
""")
    plane.launch("containerd", "containerd", config=state / "containerd.toml")


def _start_kubelet(plane: ControlPlane) -> None:
    state, kubeconfig = plane.state, plane.kubectl.kubeconfig
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{state}/containerd.sock",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": False},
            "x509": {"clientCAFile": str(plane.certificate)},
        },
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [plane.address],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "podLogsDir": f"{state}/pod-logs",
        "volumePluginDir": f"{state}/flex",
        # The machine is not the kubelet's to manage.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    }
    (state / "kubelet.json").write_text(json.dumps(settings))
    node = {"kubeconfig": kubeconfig, "hostname_override": NODE_NAME}
    folders = {"root_dir": state / "kubelet", "cert_dir": state / "kubelet-certificates"}
    plane.launch("kubelet", config=state / "kubelet.json", node_ip=plane.address, **node, **folders)
    plane.launch(
        "kube-proxy",
        proxy_mode="nftables",
        conntrack_max_per_core=0,
        oom_score_adj=0,
        cluster_cidr=_POD_NETWORK,
        **node,
    )
    (state / "Corefile").write_text(
        f".:53 {{\nkubernetes cluster.local {{\nkubeconfig {kubeconfig} throwaway\n}}\n}}\n"
    )
    plane.launch("coredns", conf=state / "Corefile")


def main(state: Path, address: str) -> None:
    _isolate(state, address)
    plane = ControlPlane(state, address)
    _start_containerd(plane)
    plane.start()
    plane.launch_client("kube-scheduler")
    wait_for((state / "images-loaded").exists, "the pause image", seconds=600)
    _start_kubelet(plane)
    while True:
        # Process 1 reaps orphans; and tests kill the API server to see the operator cope.
        if os.wait()[0] == plane.processes["kube-apiserver"].pid:
            plane.start_api_server()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
