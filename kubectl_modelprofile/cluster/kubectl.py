"""Talks to the cluster through kubectl, so that every way of logging in that it knows works here too."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from modelprofile.api.base import GROUP, PLURAL

from ..errors import CommandError

PROFILES = f"{PLURAL}.{GROUP}"
_PATIENCE_SECONDS = 2
_CAUSES = (
    (
        rf'resource type "{PLURAL}|no matches for kind "ModelProfile|could not find the requested resource',
        "this cluster has no ModelProfile resource; install the chart first",
    ),
    (
        # Not what the server says of its own connections, nor kubectl's log lines.
        r"(?m)^(?!Error from server|E\d{4} )"
        r".*(connection refused|was refused|Unable to connect|no such host|i/o timeout|no configuration has).*",
        r"cannot reach a cluster; check --kubeconfig and --context (\g<0>)",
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
        text = None if send is None else json.dumps(send).encode()
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as beside:
            with (errors := Path(folder, "errors")).open("wb") as sink:
                command, shown = self.command(*arguments), 0
                call = beside.submit(subprocess.run, command, input=text, stdout=subprocess.PIPE, stderr=sink)
                # A credential plugin may be asking the user to log in.
                while wait([call], _PATIENCE_SECONDS).not_done:
                    shown += sys.stderr.buffer.write(errors.read_bytes()[shown:])
                    sys.stderr.flush()
            if call.result().returncode:
                raise explain(errors.read_text(encoding="utf-8", errors="replace"))
        output: bytes = call.result().stdout
        return output.decode(errors="replace")

    def get(self, *arguments: str) -> Any:
        return json.loads(self("get", "--output=json", *arguments) or "null")

    def profile(self, name: str) -> Any:
        return self.get(PROFILES, "--", name)
