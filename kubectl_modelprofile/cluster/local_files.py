"""What `submit` does about a script or a model that lies on this machine, where the cluster cannot read it."""

import ast
import re
from pathlib import Path, PurePosixPath
from typing import Any

from modelprofile.api.children import digest
from modelprofile.api.pod import is_within
from modelprofile.api.storage import is_url

from ..errors import CommandError
from ..output import note

_MOUNT = "/code"
# A ConfigMap holds 1 MiB.
_MOST_BYTES = 900_000


def send_along(manifest: dict[str, Any]) -> dict[str, Any] | None:
    """Gives a ConfigMap with the Python file that the manifest runs, and makes the manifest use it."""
    spec = manifest["spec"]
    model, mounts = spec.get("model") or {}, [volume["mountPath"] for volume in spec.get("volumes") or ()]

    def is_here(path: str) -> bool:
        return not is_url(path) and not any(is_within(path, mount) for mount in mounts) and Path(path).exists()

    data = (model.get("path"), model.get("huggingFace"), *(each.get("file") for each in model.get("inputs") or ()))
    if local := next((path for path in data if path and is_here(path)), None):
        raise CommandError(
            f"the cluster cannot read {local} on this machine; copy it to a bucket and give its URL, or to a claim and "
            f"give --data CLAIM:/data and /data/{Path(local).name}"
        )
    words = [model.get("factory", "").rpartition(":")[0]] if model else spec["script"]["command"]
    source = next((word for word in words if word.endswith(".py")), None)
    if not source or not is_here(source):
        return None
    code, there = _with_its_imports(Path(source)), str(PurePosixPath(_MOUNT, Path(source).name))
    # Named by its content, so that an edit starts a new run.
    name = f"{manifest['metadata']['name']}-code-{digest(repr(sorted(code.items())))}"
    spec["volumes"] = [*(spec.get("volumes") or ()), {"configMapName": name, "mountPath": _MOUNT}]
    if model:
        model["factory"] = there + model["factory"].removeprefix(source)
    else:
        spec["script"]["command"] = [there if word == source else word for word in spec["script"]["command"]]
    note(f"{', '.join(code)} go{'es' * (len(code) == 1)} into the ConfigMap {name}, at {_MOUNT}.")
    metadata = {key: value for key, value in manifest["metadata"].items() if key == "namespace"} | {"name": name}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": code}


def _with_its_imports(script: Path) -> dict[str, str]:
    """The script, and the modules beside it that it imports."""
    code: dict[str, str] = {}
    waiting = [script]
    remedy = "put the code in an image or on a claim, and give its path there"
    while waiting:
        if (file := waiting.pop()).name in code:
            continue
        if not re.fullmatch(r"[-\w.]+", file.name, re.ASCII):
            raise CommandError(f"a ConfigMap cannot hold a file named {file.name}; rename it")
        try:
            if file.stat().st_size + sum(map(len, code.values())) > _MOST_BYTES:
                raise CommandError(f"{script} is too large for a ConfigMap; {remedy}")
            code[file.name] = file.read_text("utf-8-sig")
            nodes = list(ast.walk(ast.parse(code[file.name], file.name)))
        except (OSError, SyntaxError, ValueError) as error:
            raise CommandError(f"cannot read {file}: {error}") from None
        modules = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
        modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
        for module in sorted({name.partition(".")[0] for name in modules}):
            if (beside := script.with_name(f"{module}.py")).is_file():
                waiting.append(beside)
            elif any(script.with_name(module).glob("*.py")):
                raise CommandError(f"{file} imports the folder {module}, which a ConfigMap cannot hold; {remedy}")
    return code
