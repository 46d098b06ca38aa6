"""Conditions as kstatus reads them: Reconciling and Stalled are present only while they hold."""

from datetime import datetime
from typing import NamedTuple

from modelprofile.api.status import Condition, Phase, Status


class Aspect(NamedTuple):
    holds: bool
    reason: str
    message: str


def build_conditions(status: Status, others: dict[str, Aspect | None], now: datetime) -> list[Condition]:
    run = Aspect(True, str(status.reason), str(status.message))
    aspects = {
        "Ready": run._replace(holds=status.phase is Phase.SUCCEEDED),
        "Reconciling": run if status.phase in (Phase.PENDING, Phase.RUNNING) else None,
        "Stalled": run if status.phase is Phase.FAILED else None,
        **others,
    }
    since = {(old.type, old.status == "True"): old.last_transition_time for old in status.conditions or ()}
    return [
        Condition(
            type=kind,
            status="True" if aspect.holds else "False",
            reason=aspect.reason,
            message=aspect.message,
            observed_generation=status.observed_generation,
            last_transition_time=since.get((kind, aspect.holds), now),
        )
        for kind, aspect in aspects.items()
        if aspect
    ]
