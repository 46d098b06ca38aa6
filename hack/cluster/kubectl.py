"""kubectl and helm, bound to one throwaway cluster so that the user's own kubeconfig is never read."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..tools import kubernetes_program


class KubectlError(Exception):
    pass


def wait_for[Result](
    attempt: Callable[[], Result | None], what: object, seconds: float = 90, pause: float = 0.1
) -> Result:
    """The first true result; a failing kubectl or connection counts as not yet."""
    deadline, last = time.monotonic() + seconds, "it stayed false"
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except (KubectlError, OSError) as error:
            last = str(error)
        time.sleep(pause)
    raise TimeoutError(f"Waited {seconds} s for {what() if callable(what) else what}: {last}")


class Kubectl:
    def __init__(self, kubeconfig: Path, namespace: str = "default") -> None:
        self.kubeconfig, self.namespace = kubeconfig, namespace
        private = kubeconfig.parent / "cache"
        self.environment = os.environ | {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(private)}

    def command(self, *arguments: str, program: str = "kubectl") -> list[str]:
        return [kubernetes_program(program), f"--namespace={self.namespace}", *arguments]

    def __call__(self, *arguments: str, stdin: str = "", program: str = "kubectl") -> str:
        command = self.command(*arguments, program=program)
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=self.environment)
        if done.returncode:
            raise KubectlError(done.stderr.strip())
        return done.stdout

    def helm(self, *arguments: str, values: dict[str, Any] | None = None) -> str:
        return self(*arguments, *(["--values=-"] if values else []), stdin=json.dumps(values), program="helm")

    def apply(self, *objects: dict[str, Any], flags: tuple[str, ...] = ()) -> str:
        return self("apply", "--filename=-", *flags, stdin="\n".join(map(json.dumps, objects)))

    def get(self, *arguments: str) -> Any:
        return json.loads(self("get", *arguments, "--output=json"))

    def within(self, namespace: str) -> "Kubectl":
        return Kubectl(self.kubeconfig, namespace)
