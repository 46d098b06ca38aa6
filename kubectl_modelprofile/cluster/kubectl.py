"""Talks to the cluster through kubectl, so that every way of logging in that it knows works here too."""

import json
import re
import shutil
import subprocess
from argparse import Namespace
from typing import Any

from modelprofile.api.base import GROUP, PLURAL

from ..errors import CommandError

PROFILES = f"{PLURAL}.{GROUP}"
_CAUSES = (
    (
        rf'resource type "{PLURAL}|no matches for kind "ModelProfile|could not find the requested resource',
        "this cluster has no ModelProfile resource; install the chart first",
    ),
    (
        r"connection refused|was refused|Unable to connect|no such host|i/o timeout|no configuration has been provided",
        "cannot reach a cluster; check --kubeconfig, --context and `kubectl cluster-info`",
    ),
    (r"Unauthorized|must be logged in", "the cluster does not accept your credentials; log in again"),
    (r'Forbidden\).*?(User ".*)', r"no rights: \1"),
    (rf'NotFound\): {PLURAL}\S* "(.*)" not found', r"no profile named \1 in this namespace; see `list`, or give -n"),
)


def explain(errors: str) -> CommandError:
    for pattern, message in _CAUSES:
        if found := re.search(pattern, errors):
            return CommandError(found.expand(message))
    return CommandError(re.sub(r"^(error|Error from server( \(\w+\))?): ", "", errors.strip()) or "kubectl failed")


class Kubectl:
    def __init__(self, options: Namespace) -> None:
        program = shutil.which("kubectl")
        if not program:
            raise CommandError("this command needs kubectl on the PATH")
        flags = {name: getattr(options, name, None) for name in ("namespace", "context", "kubeconfig")}
        self._start = [program, *(f"--{name}={value}" for name, value in flags.items() if value)]

    def command(self, *arguments: str) -> list[str]:
        return [*self._start, *arguments]

    def __call__(self, *arguments: str, send: object = None) -> str:
        text = None if send is None else json.dumps(send)
        done = subprocess.run(
            self.command(*arguments), input=text, capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode:
            raise explain(done.stderr)
        return done.stdout

    def get(self, *arguments: str) -> Any:
        return json.loads(self("get", "--output=json", *arguments))

    def profile(self, name: str) -> Any:
        return self.get(PROFILES, "--", name)
