"""Finds the result that a run is compared with."""

from modelprofile.api.budget import NO_BASELINE_YET, Budget, Judgement
from modelprofile.api.report import Origin
from modelprofile.api.run import RunInfo, Verdict
from modelprofile.api.spec import Spec
from modelprofile.api.status import BaselineRun, PastRun, Phase, Reason, Status
from modelprofile.api.text import shorten

from ..plan import Observed
from .history import as_past_run


def find_baseline(observed: Observed, budget: Budget, status: Status) -> BaselineRun | Judgement:
    """A Judgement says why there is none."""
    assert status.run
    name, choice = observed.profile.name, budget.baseline
    if choice and (choice.profile or choice.is_read_from_storage):
        if status.run.baseline_source == choice.digest():
            return status.run.baseline or NO_BASELINE_YET
        if choice.profile:
            return _other_profile(observed, choice.profile)
        return _unusable("A stored baseline is read when a run starts. Change runId to start one.")
    if own := budget.own_baseline(status):
        return _as_baseline(name, own).model_copy(update={"folder": own.folder})
    return _why_no_such_run(name, choice.run, status) if choice and choice.run else NO_BASELINE_YET


def move_baseline(budget: Budget, status: Status) -> None:
    """The run that baseline.run names then stays when history has forgotten it, and when the field is removed."""
    if budget.baseline and (number := budget.baseline.run):
        known = filter(None, (status.baseline, as_past_run(status), *(status.history or ()), status.last_passing))
        status.baseline = next((run for run in known if run.number == number and run.summary), status.baseline)


def keep_stored_baseline(verdict: Verdict, status: Status) -> None:
    if status.run and verdict.baseline_source:
        status.run.baseline, status.run.baseline_source = verdict.baseline, verdict.baseline_source


def run_info(observed: Observed, spec: Spec, status: Status, job: str) -> RunInfo:
    """With it the pod can put the verdict on the page, and leave the baseline's folder alone."""
    assert status.run
    profile, budget = observed.profile, spec.budget
    origin = Origin(namespace=profile.namespace, profile_uid=profile.uid, number=status.run.number, job=job)
    info = RunInfo(origin=origin, is_repeat=bool(status.run.repeats))
    if not budget or budget.max_slowdown_percent is None or (budget.baseline and budget.baseline.is_read_from_storage):
        return info
    move_baseline(budget, status)
    found = find_baseline(observed, budget, status)
    info.baseline = found if isinstance(found, BaselineRun) else None
    info.baseline_is_unknown = isinstance(found, Judgement) and not found.passed
    info.kept_folders = budget.baseline_folders(status)
    return info


def _as_baseline(name: str, run: PastRun) -> BaselineRun:
    assert run.summary
    return BaselineRun(name=shorten(f"{name}@{run.number}", 253), timing=run.summary.timing())


def _why_no_such_run(name: str, number: int, status: Status) -> Judgement:
    remembered = {run.number: run for run in status.history or ()}
    problem = f"failed ({remembered[number].reason})" if number in remembered else "is not among the last ten runs"
    return _unusable(f"The baseline {name}@{number} {problem}. Name another run, or a folder with baseline.path.")


def _other_profile(observed: Observed, other: str) -> BaselineRun | Judgement:
    if other == observed.profile.name:
        return _unusable("A profile cannot name itself. Without baseline, it is compared with its own earlier run.")
    if not observed.baselines:
        return _unusable(f"The baseline {other} does not exist. Create it, or correct the name.")
    if circle := _waiting_in_a_circle(observed):
        names = shorten(", ".join(circle), 300)
        return _unusable(f"This profile and {names} wait for each other as baselines. Remove baseline from one.")
    baseline = observed.baselines[0]
    theirs = Status.model_validate_json(baseline.status)
    if not baseline.seen or theirs.phase not in (Phase.SUCCEEDED, Phase.FAILED):
        return Judgement(
            Reason.BASELINE_PENDING, f"The run is done, and is judged once the baseline {other} has finished."
        )
    if theirs.phase is Phase.FAILED or not (run := as_past_run(theirs)) or not run.summary:
        return _unusable(f"The baseline {other} failed ({theirs.reason}). Make it pass, or name another.")
    return _as_baseline(other, run)


def _waiting_in_a_circle(observed: Observed) -> list[str]:
    """The other profiles, if their baselines lead back to this one and none of them has a result to give."""
    if observed.baselines[-1].uid != observed.profile.uid:
        return []
    others = observed.baselines[:-1]
    if any(each.seen and Status.model_validate_json(each.status).phase is Phase.SUCCEEDED for each in others):
        return []
    return [each.name for each in others]


def _unusable(message: str) -> Judgement:
    return Judgement(Reason.BASELINE_UNUSABLE, message)
