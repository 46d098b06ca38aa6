"""Puts the budget's verdict into the report, and reads a baseline that is kept in storage."""

from pydantic import ValidationError

from modelprofile.api.budget import NO_BASELINE_YET, Baseline, Judgement, judge, replaces_baseline
from modelprofile.api.report import REPORT_FILE, BudgetResult, Report
from modelprofile.api.run import Request, RunError
from modelprofile.api.status import BaselineRun, Reason
from modelprofile.api.storage import is_url
from modelprofile.api.text import shorten
from modelprofile.report.stored_runs import last_passing, list_runs
from modelprofile.report.summary import summarise
from modelprofile.storage import Location, StorageError

from .node_output import NodeOutput
from .recorder.scratch import Scratch

_NAME_LENGTH = 200
_NOT_GIVEN = Judgement(Reason.NO_BASELINE, "No --baseline or --against was given, so no slowdown was judged.")
_UNKNOWN = Judgement(
    Reason.BASELINE_PENDING, "The baseline was not ready when this run began; the profile's status has the verdict."
)


def why_unusable(report: Report) -> str | None:
    """As a baseline."""
    if report.failure:
        return f"failed ({report.failure.reason})"
    if not report.benchmark:
        return "has no benchmark"
    if report.budget and report.budget.reason == Reason.BUDGET_EXCEEDED:
        return "was over its own budget; to accept its speed, measure it again without a baseline"
    return None


def as_baseline(name: str, report: Report, folder: str | None = None) -> BaselineRun:
    return BaselineRun(name=shorten(name, _NAME_LENGTH), folder=folder, timing=summarise(report).timing())


def stored_choice(request: Request) -> Baseline | None:
    choice = request.budget.baseline if request.budget else None
    return choice if choice and choice.is_read_from_storage and not request.info.is_given_baseline else None


def fetch_stored_baseline(request: Request) -> None:
    """Before the run, so that a wrong path does not cost one."""
    if not (choice := stored_choice(request)):
        return
    try:
        baseline = _at_path(choice.path, request) if choice.path else _kept_in_output(request)
    except StorageError as error:
        raise _unusable(f"The baseline could not be read: {error}.") from None
    if baseline:
        Scratch(request.scratch).baseline.write_text(baseline.to_json(), encoding="utf-8")


def judge_run(report: Report, request: Request, baseline: BaselineRun | None) -> Judgement | None:
    if not request.budget or report.failure:
        return None
    info, is_kept = request.info, not request.is_local or stored_choice(request)
    otherwise = _UNKNOWN if info.baseline_is_unknown else NO_BASELINE_YET if is_kept else _NOT_GIVEN
    summary = summarise(report)
    return judge(request.budget, summary, baseline or otherwise, in_turns=info.slowdown, is_repeat=info.is_repeat)


def record_judgement(report: Report, request: Request, node: NodeOutput) -> None:
    baseline = node.read(node.scratch.baseline, BaselineRun, report.notes) if stored_choice(request) else None
    baseline = baseline or request.info.baseline
    if judgement := judge_run(report, request, baseline):
        report.budget = BudgetResult(
            passed=judgement.passed, reason=judgement.reason, message=judgement.message, baseline=baseline
        )


def _at_path(path: str, request: Request) -> BaselineRun:
    given = Location(path if is_url(path) else request.base / path)
    in_output = Location(request.output) / path
    folder = in_output if "/" not in path.rstrip("/") and (in_output / REPORT_FILE).is_file() else given
    folder = folder.parent if folder.name == REPORT_FILE else folder
    report = _read_report(folder)
    if problem := why_unusable(report):
        raise _unusable(f"The baseline {folder} {problem}.")
    if folder.parent.text == Location(request.output).text:
        return as_baseline(folder.name, report, folder.name[:_NAME_LENGTH])
    return as_baseline(str(folder), report)


def _kept_in_output(request: Request) -> BaselineRun | None:
    """Each report holds its own baseline's figures, so the last one that passed is all that has to be read."""
    output, origin = Location(request.output), request.info.origin
    if not (run := last_passing(list_runs(output, request.profile), origin.namespace if origin else None)):
        return None
    latest = as_baseline(run.folder, _read_report(output / run.folder), run.folder)
    if not run.budget or not (held := run.budget.baseline) or replaces_baseline(held.timing, latest.timing):
        return latest
    return held.model_copy(update={"name": held.folder or held.name})


def _read_report(folder: Location) -> Report:
    try:
        return Report.model_validate_json((folder / REPORT_FILE).read_bytes())
    except ValidationError:
        raise _unusable(f"The baseline's {folder / REPORT_FILE} is damaged or from a newer release.") from None


def _unusable(cause: str) -> RunError:
    return RunError(Reason.BASELINE_UNUSABLE, f"{cause} Correct budget.baseline, and run again.")
