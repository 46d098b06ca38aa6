"""The copy's volumes: read-only unless asked for, so that it cannot overwrite the original's checkpoints."""

from collections import Counter
from posixpath import join, normpath

from ...errors import CommandError
from .fields import Body, Fields, filled

_USUAL_MODE = 0o644
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


def copy_volumes(sources: list[Body], mounts: list[Body], writable: list[str], left_out: list[str]) -> list[Body]:
    """`mounts` are those of all containers, the workload's first; in a profile, all get the same."""
    by_name, by_path = {source["name"]: source for source in sources}, dict[str, Body]()
    for mount in mounts:
        first = by_path.setdefault(path := normpath(mount["mountPath"]), mount)
        if (first["name"], first.get("subPath")) != (mount["name"], mount.get("subPath")):
            left_out.append(f"the volume {mount['name']} at {path}, where another container has {first['name']}")
    by_path.pop(_TOKEN_FOLDER, None)
    uses, volumes, unused = Counter(mount["name"] for mount in by_path.values()), [], {*map(normpath, writable)}
    for path, mount in by_path.items():
        name = mount["name"]
        if name not in by_name:
            raise CommandError(f"the volume {name} is mounted at {path}, and is not among the pod's volumes")
        copies = _copy(by_name[name], mount | {"mountPath": path}, uses[name] > 1, left_out)
        if claim := copies and copies[0].get("claimName"):
            could_write = not (mount.get("readOnly") or by_name[name]["persistentVolumeClaim"].get("readOnly"))
            if {claim, path} & {*map(normpath, writable)}:
                unused -= {claim, path}
                copies[0]["readOnly"] = False
            elif could_write:
                left_out.append(f"the right to write to the claim {claim} at {path}; --writable {claim} gives it")
        volumes += copies
    if unused:
        raise CommandError(f"--writable {min(unused)} is neither a claim of this workload nor the path of one")
    return volumes


def _copy(source: Body, mount: Body, is_shared: bool, left_out: list[str]) -> list[Body]:
    name, path = source["name"], mount["mountPath"]
    place = filled(mountPath=path, subPath=mount.get("subPath"))
    # A volume without a source is an empty folder.
    kind = next((key for key in source if key != "name"), "emptyDir")
    settings = Fields(source.get(kind), f"{kind}.")
    if "subPathExpr" in mount or kind not in ("persistentVolumeClaim", "emptyDir", "configMap", "secret"):
        why = "with subPathExpr" if "subPathExpr" in mount else f"of the kind {kind}"
        left_out.append(f"the volume {name} at {path}: a profile has none {why}")
        return []
    if kind == "persistentVolumeClaim":
        return [{"claimName": settings.take("claimName"), **place}]
    if kind == "emptyDir":
        return [{"emptyDir": settings.take_all("medium", "sizeLimit") | ({"name": name} if is_shared else {}), **place}]
    files = (
        {"secretName": settings.take("secretName")} if kind == "secret" else {"configMapName": settings.take("name")}
    )
    keys = {item["path"]: item["key"] for item in settings.take("items", ())}
    settings.ignore(defaultMode=_USUAL_MODE, optional=False)
    left_out += [f"{field} of the volume {name}" for field in settings.unread()]
    if not keys:
        return [files | place]
    if part := mount.get("subPath"):
        return [files | place | {"subPath": keys.get(part, part)}]
    return [files | {"mountPath": join(path, file), "subPath": key} for file, key in keys.items()]
