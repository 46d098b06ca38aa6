"""Judges a completed run against the budget, from status alone."""

from modelprofile.api.budget import Budget, Judgement, Reference, judge
from modelprofile.api.status import Phase, Reason, Status, Summary

from ..plan import Observed
from .conditions import Aspect


def apply_budget(observed: Observed, budget: Budget | None, status: Status) -> Aspect | None:
    if not status.summary or not status.run:
        return None
    status.phase, status.reason, status.message = Phase.SUCCEEDED, Reason.COMPLETED, status.run.headline
    if budget is None:
        return None
    judgement = judge(budget, status.summary, _baseline(observed, budget, status))
    if not judgement.passed:
        status.phase = Phase.PENDING if judgement.reason == Reason.BASELINE_PENDING else Phase.FAILED
        status.reason, status.message = judgement.reason, judgement.message
    elif judgement.reason == Reason.NO_BASELINE:
        status.message = f"{judgement.message} {status.message}"
    return Aspect(judgement.passed, judgement.reason, judgement.message)


def _baseline(observed: Observed, budget: Budget, status: Status) -> Reference | Judgement:
    profile = observed.profile

    def reference(name: str, number: int, summary: Summary | None) -> Reference:
        assert summary and status.run
        runs = f"{name}@{number} {profile.name}@{status.run.number}"
        return Reference(f"{name}@{number}", summary, f"kubectl modelprofile compare -n {profile.namespace} {runs}")

    if not budget.baseline or not (other := budget.baseline.profile):
        if status.last_passing:
            return reference(profile.name, status.last_passing.number, status.last_passing.summary)
        return Judgement(
            Reason.NO_BASELINE, "No run has passed yet, so no slowdown was judged; this one sets the baseline."
        )
    if other == profile.name:
        return Judgement(Reason.BASELINE_UNUSABLE, "A profile cannot be its own baseline. Use lastPassing: true.")
    if observed.baseline is None:
        return Judgement(
            Reason.BASELINE_UNUSABLE, f"The baseline {other} does not exist. Create it, or correct the name."
        )
    theirs = Status.model_validate_json(observed.baseline.status)
    if not observed.baseline.seen or not theirs.finished:
        return Judgement(
            Reason.BASELINE_PENDING, f"The run is done, and is judged once the baseline {other} has finished."
        )
    if not theirs.summary or not theirs.run:
        return Judgement(Reason.BASELINE_UNUSABLE, f"The baseline {other} failed ({theirs.reason}). Run it again.")
    return reference(other, theirs.run.number, theirs.summary)
