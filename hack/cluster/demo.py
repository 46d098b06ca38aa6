"""The README's story on the throwaway cluster."""

import shutil
import subprocess
import sys
from typing import Any

import yaml

from ..tools import ROOT
from .cluster import Cluster

EXAMPLE = ROOT / "examples" / "resnet18"


def claim(name: str, mode: str = "ReadWriteOnce") -> dict[str, Any]:
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def stock_model_claim(cluster: Cluster, namespace: str) -> None:
    """Put a TorchScript ResNet-18 and Arena's config.json on the claim model-pvc."""
    cluster.kubectl.within(namespace).apply(claim("model-pvc"))
    folder = cluster.folder_of(namespace, "model-pvc") / "models" / "resnet18"
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([sys.executable, EXAMPLE / "resnet.py", folder / "resnet18.pt"], check=True)
    shutil.copy(EXAMPLE / "config.json", folder)
    shutil.chown(folder, 1000, 1000)


def example_profile() -> dict[str, Any]:
    profile: dict[str, Any] = yaml.safe_load((EXAMPLE / "cluster.yaml").read_text())
    profile["spec"]["gpus"] = 0  # The node's GPUs are only numbers.
    return profile


def run_demo(cluster: Cluster) -> None:
    kubectl = cluster.kubectl
    stock_model_claim(cluster, kubectl.namespace)
    kubectl("delete", "modelprofile", "resnet18-profile", "--ignore-not-found", "--cascade=foreground")
    print(kubectl.apply(example_profile()), flush=True)
    with subprocess.Popen(kubectl.command("get", "modelprofiles", "--watch"), env=kubectl.environment) as watch:
        try:
            for condition in ("Ready", "TensorBoardReady"):
                kubectl("wait", f"--for=condition={condition}", "modelprofile/resnet18-profile", "--timeout=180s")
        finally:
            watch.terminate()
    print(f"\n{kubectl.get('modelprofile', 'resnet18-profile')['status']['message']}\n")
    print("For TensorBoard at http://localhost:6006, run:")
    print("  export KUBECONFIG=$PWD/.cluster/kubeconfig PATH=$PWD/.cluster/bin:$PATH")
    print("  kubectl port-forward svc/resnet18-profile-tensorboard 6006:6006")
