"""The runs that status remembers."""

from modelprofile.api.budget import replaces_baseline
from modelprofile.api.spec import Spec
from modelprofile.api.status import PastRun, Phase, Status

_REMEMBERED = 10


def as_past_run(status: Status) -> PastRun | None:
    if not status.finished or not status.run:
        return None
    brief = status.summary and status.summary.model_copy(update={"findings": [], "operators": []})
    shared = {name: getattr(status, name) for name in PastRun.model_fields.keys() & Status.model_fields.keys()}
    return PastRun(**shared | {"number": status.run.number, "summary": brief})


def remember(status: Status) -> None:
    """The current run's entry follows its judgement, which a new budget can change."""
    if current := as_past_run(status):
        earlier = (run for run in status.history or () if run.number != current.number)
        status.history = [current, *earlier][:_REMEMBERED]


def inherited(stored: Status, spec: Spec | None) -> Status:
    """What the next run takes over."""
    passed = as_past_run(stored) if stored.phase is Phase.SUCCEEDED else None
    return Status(
        conditions=stored.conditions,
        history=stored.history,
        last_passing=passed or stored.last_passing,
        baseline=_next_baseline(stored, passed, spec),
    )


def _next_baseline(stored: Status, passed: PastRun | None, spec: Spec | None) -> PastRun | None:
    if not (held := stored.baseline) or not held.summary:
        return passed or stored.last_passing  # A status of 0.1.0 has only that.
    # An invalid spec may name a run too.
    is_named = not spec or bool(spec.budget and spec.budget.baseline and spec.budget.baseline.run)
    is_replaced = passed and passed.summary and not is_named and replaces_baseline(held.summary, passed.summary)
    return passed if is_replaced else held
