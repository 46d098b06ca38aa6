"""Judges a completed run against the budget, from status alone."""

from dataclasses import replace

from modelprofile.api.budget import WITHIN_BUDGET, Budget, Judgement, judge, what_differs
from modelprofile.api.spec import Spec
from modelprofile.api.status import BaselineRun, Phase, Reason, Status

from ..plan import Observed
from ..records import Profile
from .baselines import find_baseline, move_baseline


def apply_budget(observed: Observed, budget: Budget | None, stored: Status, status: Status) -> Judgement | None:
    if budget:
        move_baseline(budget, status)
    if not status.summary or not status.run:
        return None
    if _is_final(observed.profile, stored):
        given = (each for each in stored.conditions or () if each.type == WITHIN_BUDGET)
        return next((Judgement(each.reason, each.message) for each in given), None)
    status.phase, status.reason, status.message = Phase.SUCCEEDED, Reason.COMPLETED, status.run.headline
    if budget is None:
        return None
    baseline = find_baseline(observed, budget, status)
    judgement = judge(budget, status.summary, baseline, is_repeat=bool(status.run.repeats))
    if isinstance(baseline, BaselineRun):
        # Kept, so that a new limit is judged against the same result, whatever that profile has done since.
        if budget.baseline and budget.baseline.profile and not what_differs(baseline.timing, status.summary):
            status.run.baseline, status.run.baseline_source = baseline, budget.baseline.digest()
        if judgement.is_slower:
            advice = _advice(observed.profile, budget, status.run.number, baseline)
            judgement = replace(judgement, message=f"{judgement.message} {advice}")
    if not judgement.passed:
        status.phase = Phase.PENDING if judgement.reason == Reason.BASELINE_PENDING else Phase.FAILED
        status.reason, status.message = judgement.reason, judgement.message
    elif judgement.reason == Reason.NO_BASELINE:
        status.message = f"{judgement.message} {status.message}"
    return judgement


def needs_second_measurement(judgement: Judgement, spec: Spec, stored: Status, status: Status) -> bool:
    """Only before a run's first verdict: an edit of the budget never starts a run."""
    is_first_verdict = not stored.finished or stored.reason == Reason.BASELINE_PENDING
    is_first_measurement = bool(status.run and not status.run.repeats)
    return (
        judgement.may_be_noise and is_first_verdict and is_first_measurement and spec.is_repeatable and not spec.suspend
    )


def _is_final(profile: Profile, stored: Status) -> bool:
    """A verdict changes only when its own profile does: not with another profile, nor with an upgrade."""
    is_unedited = stored.observed_generation == profile.generation
    return is_unedited and stored.reason in (Reason.COMPLETED, Reason.BUDGET_EXCEEDED)


def _advice(profile: Profile, budget: Budget, number: int, baseline: BaselineRun) -> str:
    choice = budget.baseline
    accept = "" if choice and not choice.run else f"To accept that, set budget.baseline.run to {number}. "
    # The number of a stored baseline may be of an earlier profile of this name.
    is_stored = choice and choice.is_read_from_storage and baseline.folder
    before = f"{profile.name}@{baseline.folder}" if is_stored else baseline.name
    command = f"kubectl modelprofile compare -n {profile.namespace} {before} {profile.name}@{number}"
    return f"{accept}To see which operators grew: {command}"
