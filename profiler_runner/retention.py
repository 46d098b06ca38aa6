"""keepLast: a run that has published removes its profile's oldest results."""

from modelprofile.api.report import REPORT_FILE, Report
from modelprofile.api.run import Request
from modelprofile.report.folder import folder_name
from modelprofile.report.stored_runs import baseline_folders, list_runs, surplus
from modelprofile.storage import Location, StorageError


def remove_old_runs(request: Request, report: Report) -> str:
    """Returns a sentence if that failed, which takes nothing from the run's own result."""
    origin, output = request.info.origin, Location(request.output)
    if not request.keep_last or not origin or request.node:
        return ""
    kept = {folder_name(request.run, report.created_at), *request.info.kept_folders}
    try:
        runs = list(list_runs(output, request.profile))
        kept |= baseline_folders(request.budget, runs, origin.namespace)
        own = (run for run in runs if run.was_written_by(origin.profile_uid))
        for run in surplus(own, request.keep_last, kept):
            (output / run.folder).remove_folder(last=REPORT_FILE)
    except StorageError as error:
        return f"Older runs could not be removed for keepLast: {error}."
    return ""
