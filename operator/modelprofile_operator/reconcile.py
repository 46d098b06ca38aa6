"""From what is observed of one profile to what should be done. It reads no clock and makes no call."""

from datetime import datetime

from pydantic import ValidationError

from modelprofile.api.base import describe_errors
from modelprofile.api.budget import WITHIN_BUDGET
from modelprofile.api.spec import Spec
from modelprofile.api.status import Phase, Reason, Status

from .children.volumes import destination
from .config import Config
from .decisions.admission import outside_objection
from .decisions.baselines import keep_stored_baseline
from .decisions.cleanup import clean_up
from .decisions.conditions import Aspect, build_conditions
from .decisions.disruption import Restart
from .decisions.gate import apply_budget, needs_second_measurement
from .decisions.history import remember
from .decisions.progress import Progress
from .decisions.runs import current_run, next_run, second_measurement
from .decisions.schedule import plan_next_run
from .decisions.serving import serve
from .decisions.state import State, failed, quote
from .plan import Observed, Plan


def reconcile(observed: Observed, config: Config, now: datetime) -> Plan:
    profile, plan = observed.profile, Plan()
    if profile.deleting:
        return plan
    stored = Status.model_validate_json(profile.status)
    clean_up(observed, stored, now, plan)
    aspects: dict[str, Aspect | None] = {}
    try:
        spec = Spec.model_validate_json(profile.spec)
    except ValidationError as error:
        # Unedited, it was valid once: the CRD is ahead of this operator, as it is during an upgrade.
        if stored.observed_generation == profile.generation:
            return plan
        status = _invalid(error, stored, now)
    else:
        status = _follow_run(observed, spec, stored, config, now, plan)
        judgement = apply_budget(observed, spec.budget, stored, status)
        if judgement and needs_second_measurement(judgement, spec, stored, status):
            remember(status)
            status, judgement = _follow_run(observed, spec, second_measurement(spec, status), config, now, plan), None
        aspects[WITHIN_BUDGET] = Aspect(judgement.passed, judgement.reason, judgement.message) if judgement else None
        plan_next_run(spec, stored, status, now, plan)
        aspects["TensorBoardReady"] = serve(observed, spec, status, config, now, plan)
    remember(status)
    status.observed_generation = profile.generation
    status.conditions = build_conditions(status, aspects, now)
    plan.status = None if status.to_dict() == stored.to_dict() else status
    return plan


def _follow_run(observed: Observed, spec: Spec, stored: Status, config: Config, now: datetime, plan: Plan) -> Status:
    status = current_run(observed, spec, stored, now)
    if _may_be_accepted_now(observed, spec, status, config):
        status = next_run(spec, stored)
    if status.finished:
        _settle_instances(observed, status)
        return status
    state: State | None
    try:
        state = Progress(observed, spec, status, config, now, plan).advance()
    except Restart as restart:
        state = restart.give_up(status)
        if state is None:
            status = restart.carry_over(status, next_run(spec, stored))
            state = Progress(observed, spec, status, config, now, plan).advance()
    output = destination(observed, spec)
    status.results_claim = output.claim
    _record(state, status, now)
    if state.verdict:
        keep_stored_baseline(state.verdict, status)
    if not status.finished and status.run and status.run.repeats:
        again = f"Run {status.run.repeats} was over budget, so it is measured once more. "
        status.message = again + state.message.removeprefix(again)
    if state.verdict and state.verdict.folder:
        status.results_path = f"{output.path}/{state.verdict.folder}"
        status.results_sub_path = output.within_claim(state.verdict.folder)
    return status


def _may_be_accepted_now(observed: Observed, spec: Spec, status: Status, config: Config) -> bool:
    """A run that was refused before it had a Job has cost nothing, so a new policy or any edit tries it again."""
    if status.reason != Reason.INVALID_SPEC or status.job_name or not status.run:
        return False
    if status.run.forbidden:
        return not outside_objection(observed.profile, spec, config)
    return not observed.profile.seen


def _invalid(error: ValidationError, stored: Status, now: datetime) -> Status:
    status = next_run(None, stored)
    _record(failed(Reason.INVALID_SPEC, f"{quote(describe_errors(error, 'spec'))}. Correct the manifest."), status, now)
    return status


def _record(state: State, status: Status, now: datetime) -> None:
    status.phase, status.reason, status.message = state.phase, state.reason, state.message
    if state.phase not in (Phase.SUCCEEDED, Phase.FAILED):
        return
    status.completion_time = state.ended_at or now
    if state.phase is Phase.SUCCEEDED and state.verdict and status.run:
        status.summary, status.run.headline = state.verdict.summary, state.message
    if status.start_time:
        minutes, seconds = divmod(max(0, int((status.completion_time - status.start_time).total_seconds())), 60)
        hours, minutes = divmod(minutes, 60)
        status.duration = f"{hours}h{minutes}m" if hours else f"{minutes}m{seconds}s" if minutes else f"{seconds}s"


def _settle_instances(observed: Observed, status: Status) -> None:
    """A run's verdict comes a moment before its pod's last phase."""
    phases = {pod.name: pod.phase for pod in observed.pods}
    status.instances = [
        each
        if each.state in ("Succeeded", "Failed")
        else each.model_copy(update={"state": phases.get(each.name, "Deleted")})
        for each in status.instances or ()
    ] or None
