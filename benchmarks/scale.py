"""The operator against a real API server with no node. The controller manager is stopped: its pods are not our cost."""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from hack.cluster.cluster import SYSTEM_NAMESPACE, restricted_namespace
from hack.cluster.control_plane import ControlPlane
from hack.cluster.kubectl import wait_for
from hack.cluster.local_operator import LocalOperator, install_chart
from modelprofile_operator import kinds
from modelprofile_operator.cluster.client import Client

from .processes import manifest
from .results import show

SPEC = {"model": {"path": "/data/model.pt", "inputs": [{"shape": [1, 3, 224, 224]}]}}
_WRITES = re.compile(
    r'^apiserver_request_total\{.*resource="(modelprofiles|jobs|persistentvolumeclaims|events)"'
    r'.*verb="(POST|PUT|PATCH|DELETE)".* (\S+)$',
    re.MULTILINE,
)


@contextmanager
def installation() -> Iterator[tuple[ControlPlane, LocalOperator]]:
    with tempfile.TemporaryDirectory() as folder:
        plane = ControlPlane(Path(folder))
        operator = LocalOperator(plane.kubectl, Path(folder, "operator"))
        try:
            plane.start()
            plane.kubectl.apply(restricted_namespace(SYSTEM_NAMESPACE))
            install_chart(plane.kubectl)
            plane.kill("kube-controller-manager")
            operator.start()
            os.environ["KUBECONFIG"] = str(plane.kubectl.kubeconfig)
            yield plane, operator
        finally:
            operator.kill()
            plane.kill()


async def create(kind: kinds.Kind, bodies: Iterator[dict[str, Any]]) -> None:
    """One after the other, as kubectl apply does."""
    client = await Client.connect()
    for body in bodies:
        await client.call("POST", kind.path("default"), body)
    await client.close()


async def _seconds_to_job(count: int) -> list[float]:
    client, times = await Client.connect(), []
    for number in range(count):
        began = time.perf_counter()
        created = await client.call("POST", kinds.PROFILE.path("default"), manifest(f"single-{number}", SPEC))
        own = f"{kinds.JOB.label_selector}={created['metadata']['uid']}"
        while True:
            jobs = (await client.call("GET", kinds.JOB.path("default"), labelSelector=own))["items"]
            if jobs and not jobs[0]["spec"]["suspend"]:
                break
            await asyncio.sleep(0.002)
        times.append(time.perf_counter() - began)
        await asyncio.sleep(0.1)
    await client.close()
    return times


def _has_status(plane: ControlPlane, name: str) -> bool:
    return "phase" in plane.kubectl.get("modelprofile", name)["status"]


def _writes(plane: ControlPlane) -> float:
    return sum(float(count) for *_, count in _WRITES.findall(plane.kubectl("get", "--raw=/metrics")))


def rest(plane: ControlPlane, operator: LocalOperator) -> float:
    """Wait until the operator has nothing to do; return the number of writes so far."""
    while True:
        wait_for(lambda: "queue_depth 0" in operator.metrics(), "an empty queue", 600, 1)
        before = _writes(plane)
        time.sleep(3)
        if _writes(plane) == before:
            return before


def _peak_mib(operator: LocalOperator) -> float:
    assert operator.process
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{operator.process.pid}/status").read_text())[0]) / 1024


def _many(count: int) -> float:
    with installation() as (plane, operator):
        began = time.perf_counter()
        asyncio.run(create(kinds.PROFILE, (manifest(f"many-{number}", SPEC) for number in range(count))))
        created = time.perf_counter()
        wait_for(lambda: _has_status(plane, f"many-{count - 1}"), "the last status", 600, 0.3)
        settled = time.perf_counter()
        assert f'phase="Pending",reason="Starting"}} {count}.0' in wait_for(
            lambda: 'reason=""' not in (text := operator.metrics()) and text, "all"
        )
        show(
            f"{count:,} profiles: status after the last was created",
            settled - created,
            "s",
            at_most=10 if count == 1000 else None,
        )
        writes = rest(plane, operator)
        show(f"{count:,} profiles: peak memory", _peak_mib(operator), "MiB", at_most=150 if count == 1000 else None)
        operator.kill()
        operator.start()
        time.sleep(20)
        show(f"{count:,} profiles: writes at rest and after a restart", rest(plane, operator) - writes, at_most=0)
        show(f"{count:,} profiles: peak memory after a restart", _peak_mib(operator), "MiB")
        return settled - began


def main() -> None:
    with installation() as (plane, operator):
        show("Apply to a released Job, median", 1000 * median(asyncio.run(_seconds_to_job(40))), "ms", at_most=100)
        rest(plane, operator)
        assert operator.process
        process = psutil.Process(operator.process.pid)
        before = sum(process.cpu_times()[:2])
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}}
        asyncio.run(create(kinds.POD, (pod | {"metadata": {"name": f"other-{number}"}} for number in range(2000))))
        show("Operator CPU while others make 2,000 pods", sum(process.cpu_times()[:2]) - before, "s", at_most=0.1)
    small, large = _many(1000), _many(10_000)
    show(f"10,000 profiles ({large:.0f} s): times as long as 1,000 ({small:.1f} s)", large / small, at_most=12)
