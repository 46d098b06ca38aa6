"""The runs that status remembers."""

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


def inherited(stored: Status) -> Status:
    """What the next run takes over."""
    passed = as_past_run(stored) if stored.phase is Phase.SUCCEEDED else None
    return Status(conditions=stored.conditions, history=stored.history, last_passing=passed or stored.last_passing)
