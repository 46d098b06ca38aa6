"""`kubectl modelprofile top`."""

import json
import re
from argparse import Namespace
from collections import Counter
from typing import Any

from ..errors import Exit
from ..yaml_text import dump
from .inspect import print_columns
from .kubectl import Kubectl

_UNFINISHED = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"
_IS_GPU = re.compile(r"[^/]+/(gpu(\.shared)?|mig-.*)").fullmatch


def execute(options: Namespace) -> Exit:
    kubectl = Kubectl(options)
    nodes = kubectl.get("nodes")["items"]
    allocated: Counter[tuple[str, str]] = Counter()
    for pod in kubectl.get("pods", "--all-namespaces", _UNFINISHED)["items"]:
        for resource, count in _held_by(pod["spec"]).items():
            allocated[pod["spec"].get("nodeName", ""), resource] += count
    rows = [
        {"node": name, "resource": resource, "total": total, "allocated": allocated[name, resource]}
        for node in nodes
        for name in [node["metadata"]["name"]]
        for resource, total in (_gpus(node["status"].get("allocatable", {})) or {"": 0}).items()
    ]
    total, used = (sum(row[column] for row in rows) for column in ("total", "allocated"))
    if options.output in ("json", "yaml"):
        result = {"nodes": rows, "total": total, "allocated": used}
        print(json.dumps(result, indent=2) if options.output == "json" else dump(result))
        return Exit.DONE
    products = {
        node["metadata"]["name"]: node["metadata"].get("labels", {}).get("nvidia.com/gpu.product") for node in nodes
    }
    table = [
        ("NODE", "RESOURCE", "TOTAL", "ALLOCATED", "PRODUCT"),
        *(
            (row["node"], row["resource"] or None, row["total"], row["allocated"], products[row["node"]])
            for row in rows
        ),
    ]
    print_columns([row if options.output == "wide" else row[:-1] for row in table])
    print(f"\nAllocated GPUs in the cluster: {used} of {total}" + (f" ({used / total:.0%})" if total else ""))
    return Exit.DONE


def _gpus(amounts: dict[str, str]) -> Counter[str]:
    return Counter({name: int(amount) for name, amount in amounts.items() if _IS_GPU(name) and amount.isdecimal()})


def _held_by(pod: Any) -> Counter[str]:
    """As the scheduler counts: init containers run alone, except sidecars, which stay."""
    running, peak = Counter[str](), Counter[str]()
    for container in pod.get("initContainers", ()):
        asked = _gpus(container.get("resources", {}).get("limits", {}))
        peak |= running + asked
        running += asked if container.get("restartPolicy") == "Always" else Counter()
    for container in pod["containers"]:
        running += _gpus(container.get("resources", {}).get("limits", {}))
    return running | peak
