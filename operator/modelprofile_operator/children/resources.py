"""CPU and memory for each container, so that a run fits wherever a plain Job of nearly its size would."""

import math
from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from modelprofile.api.pod import Resources
from modelprofile.api.spec import Spec

from ..config import Config
from ..kinds import Body
from ..records import LimitRange
from .metadata import present

_DEFAULT_REQUESTS = {"cpu": "250m", "memory": "512Mi"}
# publish runs beside the workload, so a quota charges for both. It gets this share of the workload's limits.
_PUBLISH_SHARE = Decimal(1) / 8
# With less, it would keep the GPU for long after the workload has ended.
_LEAST_PUBLISH_CPU = Decimal("0.25")
Amounts = dict[str, Decimal]


class Limits:
    """What a namespace's LimitRanges say about one type of object."""

    def __init__(self, ranges: list[LimitRange], subject: str = "Container") -> None:
        self._items = [item for each in ranges for item in each.items if item["type"] == subject]

    def _all(self, field: str, resource: str) -> list[Decimal]:
        return [parse_quantity(item[field][resource]) for item in self._items if resource in item.get(field, ())]

    def default(self, field: str, resource: str) -> Decimal | None:
        return min(self._all(field, resource), default=None)

    def clamp(self, resource: str, amount: Decimal) -> Decimal:
        return min([max([amount, *self._all("min", resource)]), *self._all("max", resource)])

    def fit(self, requests: Amounts, limits: Amounts) -> Body:
        """The nearest resources that are allowed."""
        requests, limits = dict(requests), dict(limits)
        for resource in {*requests, *limits}:
            limit = limits.get(resource) or self.default("default", resource)
            request = self.clamp(resource, requests.get(resource, limit or Decimal(0)))
            if limit:
                limit = limits[resource] = self.clamp(resource, limit)
                least = (limit / ratio for ratio in self._all("maxLimitRequestRatio", resource))
                request = min(limit, max([request, *least]))
            requests[resource] = request
        return present(requests=_as_text(requests), limits=_as_text(limits))

    def fit_given(self, given: Resources) -> Body:
        return self.fit(_amounts(given.requests), _amounts(given.limits))


class RunResources:
    def __init__(self, spec: Spec, config: Config, limits: Limits) -> None:
        self._spec, self._limits = spec, limits
        self._given = _with_room_for_torch(spec.pod.resources or Resources(), limits)
        self._chart_requests = _amounts(config.publish_resources.requests)
        self._chart_limits = _amounts(config.publish_resources.limits)

    def limit(self, resource: str) -> Decimal | None:
        """The workload's, once the namespace has filled in its defaults."""
        return _amounts(self._given.limits).get(resource) or self._limits.default("default", resource)

    def _request(self, resource: str) -> Decimal | None:
        """None where neither the user nor the namespace has a say."""
        limits, requests = _amounts(self._given.limits), _amounts(self._given.requests)
        if resource in requests or resource not in limits:
            return requests.get(resource, self._limits.default("defaultRequest", resource))
        # Limits alone make a container Guaranteed, as in a Pod, when it has both.
        return limits[resource] if all(map(self.limit, _DEFAULT_REQUESTS)) else None

    def workload(self) -> Body:
        spec, given = self._spec, self._given.to_dict()
        limits, requests = given.get("limits", {}), given.get("requests", {})
        for resource, usual in _amounts(dict(_DEFAULT_REQUESTS)).items():
            if self._request(resource) is None:
                limit = {resource: amount} if (amount := self.limit(resource)) else {}
                requests[resource] = self._limits.fit({resource: usual}, limit)["requests"][resource]
        if spec.gpus and not spec.pod.resource_claims:
            limits[spec.gpu_resource] = requests[spec.gpu_resource] = spec.gpus
        claims = [{"name": claim.name} for claim in spec.pod.resource_claims or ()]
        return present(requests=requests, limits=limits, claims=claims)

    def init_container(self) -> Body:
        """It runs before the workload, so as much as that gets costs nothing."""
        own = self.workload()
        return {
            kind: {name: own[kind][name] for name in _DEFAULT_REQUESTS if name in own[kind]}
            for kind in ("requests", "limits")
            if kind in own
        }

    def prepare(self) -> Body:
        return self._share(Decimal(1))

    def publish(self) -> Body:
        return self._share(_PUBLISH_SHARE)

    def _share(self, share: Decimal) -> Body:
        requests, limits = dict(self._chart_requests), dict(self._chart_limits)
        for resource in _DEFAULT_REQUESTS:
            if not (limit := self.limit(resource)):
                continue
            wanted = max(limit * share, requests.get(resource, Decimal(0)))
            if resource == "cpu":
                wanted = max(wanted, min(limit, _LEAST_PUBLISH_CPU))
            limits[resource] = min(wanted, limits.get(resource, wanted))
            # A pod is Guaranteed only when every container is.
            if self._request(resource) == limit:
                requests[resource] = limits[resource]
        return self._limits.fit(requests, limits)


def _with_room_for_torch(given: Resources, limits: Limits) -> Resources:
    """A namespace's default limit is often less than torch needs for the smallest model."""
    usual, default = parse_quantity(_DEFAULT_REQUESTS["memory"]), limits.default("default", "memory")
    if not default or default >= usual or "memory" in {*(given.limits or ()), *(given.requests or ())}:
        return given
    request = limits.default("defaultRequest", "memory") or default
    memory = limits.fit({"memory": usual if request == default else request}, {"memory": usual})
    return Resources(
        requests=(given.requests or {}) | memory["requests"], limits=(given.limits or {}) | memory["limits"]
    )


def _amounts(given: dict[str, str | float] | None) -> Amounts:
    return {resource: parse_quantity(str(amount)) for resource, amount in (given or {}).items()}


def _as_text(amounts: Amounts) -> dict[str, str]:
    return {resource: quantity(resource, amounts[resource]) for resource in sorted(amounts)}


def quantity(resource: str, amount: Decimal) -> str:
    if resource == "cpu":
        return f"{math.ceil(amount * 1000)}m"
    whole = math.ceil(amount)
    return str(whole) if whole % 2**20 else f"{whole >> 20}Mi"
