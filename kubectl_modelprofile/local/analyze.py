"""`modelprofile analyze`."""

from argparse import Namespace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from modelprofile.analysis.analyze import analyze
from modelprofile.api.base import describe_errors
from modelprofile.api.peaks import PRECISIONS, Peaks
from modelprofile.api.report import PAGE_FILE, Report
from modelprofile.report.sources import as_local, start_report
from modelprofile.storage import Location

from ..errors import CommandError, Exit
from ..output import note, print_report
from .sources import explaining_errors


def execute(options: Namespace) -> Exit:
    peaks = _given_peaks(options)
    with explaining_errors(), as_local(options.paths, note) as paths:
        files, report = start_report(paths)
        report.given_peaks = peaks or report.given_peaks
        if options.output:
            folder = _analyze_into(Location(options.output), files, report)
        else:
            analyze(files, report)
    print_report(report, options.json)
    if options.output:
        note(f"Results: {folder / PAGE_FILE}")
    return Exit.DONE


def _given_peaks(options: Namespace) -> Peaks | None:
    figures = {} if options.peak_bandwidth is None else {"memory_gb_per_second": options.peak_bandwidth}
    for setting in options.peak_tflops:
        precision, _, figure = setting.partition("=")
        if precision not in PRECISIONS:
            raise CommandError(f"--peak-tflops takes PRECISION=TFLOPS, with one of {', '.join(PRECISIONS)}")
        figures[f"{precision}_tflops"] = figure
    try:
        return Peaks(**figures) if figures else None
    except ValidationError as error:
        raise CommandError(f"a peak must be a positive number: {describe_errors(error)}") from None


def _analyze_into(output: Location, files: list[Path], report: Report) -> Location:
    from modelprofile.report.folder import folder_name, local_run_name, new_results_folder, write_report
    from modelprofile.report.trace_files import write_trace_files

    name = folder_name(local_run_name(report.name.partition(".")[0]), datetime.now(UTC))
    with new_results_folder(output, name) as folder:
        analyze(files, report, partial(write_trace_files, folder))
        write_report(folder, report)
    return output / name
