"""Every version of every ModelProfile, as the API server announces it."""

import json
import subprocess
import threading
import time
from typing import Any

from modelprofile.api.base import API_VERSION, PLURAL

from .kubectl import Kubectl


class ProfileWatch:
    def __init__(self, kubectl: Kubectl) -> None:
        self.history: list[tuple[float, dict[str, Any]]] = []
        self.latest: dict[tuple[str, str], dict[str, Any]] = {}
        self._kubectl, self._stopping = kubectl, False
        self._process = self._connect()
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        self._stopping = True
        self._process.kill()

    def _connect(self) -> "subprocess.Popen[bytes]":
        command = self._kubectl.command("get", f"--raw=/apis/{API_VERSION}/{PLURAL}?watch=true&resourceVersion=0")
        return subprocess.Popen(
            command, env=self._kubectl.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def _follow(self) -> None:
        while True:
            with self._process as process:
                for line in process.stdout or ():
                    event: Any = json.loads(line) if line.endswith(b"\n") else {"type": "ERROR"}
                    if event["type"] != "ERROR":
                        profile, metadata = event["object"], event["object"]["metadata"]
                        self.history.append((time.time(), profile))
                        self.latest[metadata["namespace"], metadata["name"]] = profile
            time.sleep(0.3)
            if self._stopping:
                return
            self._process = self._connect()
