"""What the sweep asks of the API server at 10,000 profiles and 5,000 claims, by the server's own counters."""

import asyncio
import re
import time
from collections.abc import Callable

from hack.cluster.control_plane import ControlPlane
from hack.cluster.demo import claim
from modelprofile_operator import kinds
from modelprofile_operator.cluster.client import Client
from modelprofile_operator.cluster.store import Store
from modelprofile_operator.cluster.sweeper import SECONDS_AFTER_A_GAP, Sweeper

from .processes import manifest
from .results import show
from .scale import SPEC, create, installation, rest

_PROFILES, _CLAIMS = 10_000, 5_000
_WATCHED_SECONDS = 120
# Without Services, which the server lists itself now and then.
_PLURALS = "|".join(kind.plural for kind in (*kinds.WATCHED, kinds.REPLICA_SET) if kind is not kinds.SERVICE)


def listed(plane: ControlPlane) -> tuple[float, float]:
    """Requests and MiB so far. With the controller manager stopped, only the operator lists these kinds."""
    text = plane.kubectl("get", "--raw=/metrics")

    def total(suffix: str) -> float:
        line = rf'^apiserver_response_sizes_{suffix}\{{.*resource="(?:{_PLURALS})".*verb="LIST".* (\S+)$'
        return sum(map(float, re.findall(line, text, re.MULTILINE)))

    return total("count"), total("sum") / 2**20


def fill(profiles: int, claims: int) -> None:
    """Each profile then has a Job. The first ones find their claims, and the others write to a bucket."""
    ours = {"labels": {"app.kubernetes.io/managed-by": "modelprofile"}}
    bodies = (claim("") | {"metadata": {"name": f"p-{number}-results", **ours}} for number in range(claims))
    asyncio.run(create(kinds.CLAIM, bodies))
    in_bucket = SPEC | {"output": {"path": "s3://bucket/runs"}}
    specs = (manifest(f"p-{number}", SPEC if number < claims else in_bucket) for number in range(profiles))
    asyncio.run(create(kinds.PROFILE, specs))


def _sweep_once() -> None:
    async def sweep() -> None:
        client = await Client.connect()
        await Sweeper(client, Store(lambda _: None)).sweep([])
        await client.close()

    asyncio.run(sweep())


def _load_of(plane: ControlPlane, work: Callable[[], None]) -> tuple[float, float]:
    before = listed(plane)
    work()
    after = listed(plane)
    return after[0] - before[0], after[1] - before[1]


def main() -> None:
    with installation() as (plane, operator):
        fill(_PROFILES, _CLAIMS)
        rest(plane, operator)
        time.sleep(SECONDS_AFTER_A_GAP[-1])  # To the operator, its own start is a gap.
        at_rest, _ = _load_of(plane, lambda: time.sleep(_WATCHED_SECONDS))
        show(f"Listings in {_WATCHED_SECONDS} s at rest", at_rest, at_most=0)
        requests, mib = _load_of(plane, _sweep_once)
        show("One sweep: requests", requests)
        show("One sweep: answers", mib, "MiB")
