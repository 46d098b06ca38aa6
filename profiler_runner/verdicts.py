"""What a pod tells the operator about a published run."""

from contextlib import suppress

from pydantic import ValidationError

from modelprofile.api.report import REPORT_FILE, Report
from modelprofile.api.run import Request, Verdict
from modelprofile.api.status import Reason
from modelprofile.api.text import shorten
from modelprofile.report.folder import without_node
from modelprofile.report.summary import headline, summarise
from modelprofile.storage import Location, StorageError

from .judging import stored_choice


def verdict_of(report: Report, folder: str, request: Request, remark: str = "") -> Verdict:
    if report.failure:
        return Verdict(reason=report.failure.reason, message=shorten(report.failure.message, 1500), folder=folder)
    stored = stored_choice(request)
    return Verdict(
        reason=Reason.COMPLETED,
        message=shorten(f"{headline(report)} {remark}".strip(), 1500),
        folder=folder,
        summary=summarise(report),
        baseline=report.budget.baseline if report.budget and stored else None,
        baseline_source=stored.digest() if stored else None,
    )


def earlier_verdict(request: Request) -> Verdict | None:
    """A Job that is suspended while it publishes forgets that pod, and makes another when it is resumed."""
    output, folders = Location(request.output), list[str]()
    with suppress(StorageError):  # A key that may only write is enough for a run.
        folders = [name for name in output.children() if without_node(name).endswith(f"Z-{request.run}")]
    for folder in folders:
        with suppress(StorageError, ValidationError):
            return verdict_of(Report.model_validate_json((output / folder / REPORT_FILE).read_bytes()), folder, request)
    return None
