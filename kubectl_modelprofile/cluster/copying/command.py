"""The copy's command and environment, which must never lead it to join the original's ranks."""

import re
import shlex

from ...errors import CommandError
from .fields import Body
from .original import Original

_ALONE = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500", "RANK": "0", "NODE_RANK": "0", "WORLD_SIZE": "1"}
_ON_SEVERAL_NODES = {
    *_ALONE,
    *(f"PET_{name}" for name in ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "NNODES")),
    "JOB_COMPLETION_INDEX",
}
_RENDEZVOUS = re.compile(rf"(PET_)?({'|'.join(_ALONE)}|NNODES|RDZV_\w+)")
_LOCAL = r"localhost|127\.|0\.0\.0\.0"
_MEETING_PLACE = re.compile(
    r"(?:--(?:rdzv.endpoint|master.addr|main.process.ip|dist.url|init.method)[= ]+|\bMASTER_ADDR=)(?:tcp://)?(\S+)"
)
_OWN_PLACE = re.compile(rf"{_LOCAL}|env:|file:|auto$|\$[{{(]?(PET_)?MASTER_ADDR")
_REFERENCE = r"\$\$|\$\((?P<variable>[-._A-Za-z0-9]+)\)"


def environment(given: list[Body], original: Original) -> list[Body]:
    """On several nodes, the recorder says where the ranks meet."""
    addresses = (each for each in given if each["name"].endswith(("MASTER_ADDR", "RDZV_ENDPOINT")))
    meets_others = any(not re.match(_LOCAL, each.get("value") or "") for each in addresses)
    added = dict(original.variables)
    if original.nodes > 1 or meets_others or original.kind == "PyTorchJob":
        if dropped := [each["name"] for each in given if _RENDEZVOUS.fullmatch(each["name"])]:
            original.left_out.append(f"the variables {', '.join(dropped)}: the copy's ranks meet on their own")
        given = [each for each in given if each["name"] not in dropped]
        added |= _ALONE if original.nodes == 1 else {}
    hosts, kept = re.compile(_first_host(original)), []
    for variable in given:
        if original.nodes > 1 and hosts.search(str(variable.get("value"))):
            original.left_out.append(
                f"the variable {variable['name']}, which names the original's pod; use MASTER_ADDR"
            )
            continue
        # The container has another name now, and without one the reference is to its own.
        variable.get("valueFrom", {}).get("resourceFieldRef", {}).pop("containerName", None)
        kept.append(variable)
    names = {variable["name"] for variable in kept}
    return [{"name": name, "value": value} for name, value in added.items() if name not in names] + kept


def refuse_meeting_the_original(command: list[str]) -> None:
    """A stranger at its rendezvous makes an elastic job restart, and can hang any other."""
    for place in _MEETING_PLACE.finditer(re.sub("[\"']", "", " ".join(command))):
        if not _OWN_PLACE.match(place[1]):
            raise CommandError(
                f"the command has {place[0]}, where the copy would join the original's ranks; give the command after "
                "--, without that address: torchrun finds the copy's own ranks by itself"
            )


def _first_host(original: Original) -> str:
    return rf"(?<![-\w./]){re.escape(original.name)}-(?:master-|worker-)?0(?:\.[-a-z0-9.]+)?(?![-\w/])"


def expand(words: list[str], env: list[Body], original: Original, *, has_env_from: bool) -> tuple[list[str], bool]:
    """Kubernetes expands $(NAME) in a Pod's command, and not in ours. What only the pod knows is left to a shell.

    Returns the command, and whether it now starts with that shell.
    """
    known = {each["name"]: each.get("value") or "" for each in env if "valueFrom" not in each}
    known = {name: value for name, value in known.items() if "$" not in value}
    later = {each["name"] for each in env} | (_ON_SEVERAL_NODES if original.nodes > 1 else set())
    pattern = re.compile(_REFERENCE + (f"|(?P<host>{_first_host(original)})" if original.nodes > 1 else ""))

    def pieces(word: str) -> list[tuple[str, bool]]:
        """Each with whether it is the name of a variable."""
        found, end = [], 0
        for match in pattern.finditer(word):
            name = "MASTER_ADDR" if match.groupdict().get("host") else match["variable"]
            found.append((word[end : match.start()], False))
            end = match.end()
            if name is None or name in known:
                found.append((known.get(name, "$"), False))
            elif name.isidentifier() and (name in later or (has_env_from and name.isupper())):
                found.append((name, True))
            else:
                found.append((match[0], False))
        return [*found, (word[end:], False)]

    split = [pieces(word) for word in words]
    if not any(is_name for word in split for _, is_name in word):
        return ["".join(text for text, _ in word) for word in split], False
    quoted = (
        "".join(f'"${{{text}}}"' if is_name else shlex.quote(text) for text, is_name in word if text) or "''"
        for word in split
    )
    return ["sh", "-c", f"exec {' '.join(quoted)}"], True
