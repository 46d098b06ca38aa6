"""The operator as a process of this machine, with the chart's own settings and only the chart's own rights."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

from ..tools import CHART
from .cluster import SYSTEM_NAMESPACE
from .control_plane import free_port
from .kubectl import Kubectl, wait_for


class LocalOperator:
    def __init__(self, kubectl: Kubectl, folder: Path, release: str = "modelprofile") -> None:
        self._system, self._release = kubectl.within(SYSTEM_NAMESPACE), release
        folder.mkdir(parents=True, exist_ok=True)
        self._kubeconfig, self.log = folder / "kubeconfig", folder / "operator.log"
        self.metrics_port, self.health_port = free_port(), free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self._environment: dict[str, str] = {}

    def configure(self, **changes: Any) -> None:
        """Take the settings of the installed chart, with these changes."""
        kubeconfig = json.loads(self._system.kubeconfig.read_text())
        token = self._system("create", "token", self._release, "--duration=6h").strip()
        kubeconfig["users"][0]["user"]["token"] = token
        self._kubeconfig.write_text(json.dumps(kubeconfig))
        pod: Any = self._system.get("deployment", self._release)["spec"]["template"]["spec"]
        variables = {variable["name"]: variable["value"] for variable in pod["containers"][0]["env"]}
        here = {"host": "127.0.0.1", "metricsPort": self.metrics_port, "healthPort": self.health_port}
        variables["MODELPROFILE_CONFIG"] = json.dumps(json.loads(variables["MODELPROFILE_CONFIG"]) | here | changes)
        self._environment = variables | {"KUBECONFIG": str(self._kubeconfig)}

    def start(self, *, wait: bool = True) -> None:
        if not self._environment:
            self.configure()
        with self.log.open("ab") as log:
            command = [sys.executable, "-m", "modelprofile_operator"]
            self.process = subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)
        if wait:
            wait_for(lambda: self.fetch(self.health_port, "healthz"), lambda: self.log.read_text()[-2000:])

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def fetch(self, port: int, path: str) -> str:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", timeout=30) as response:
            return str(response.read().decode())

    def metrics(self) -> str:
        return self.fetch(self.metrics_port, "metrics")


def install_chart(kubectl: Kubectl, release: str = "modelprofile", chart: Path = CHART, **values: Any) -> None:
    """For a cluster without a node, where the chart's own pod never starts."""
    images = {"image": "tools:1", "runnerImage": "runner:1"}
    kubectl.within(SYSTEM_NAMESPACE).helm("upgrade", "--install", release, str(chart), values=images | values)
    kubectl("wait", "--for=condition=Established", "crd/modelprofiles.modelprofile.dev")
