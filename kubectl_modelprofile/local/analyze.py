"""`modelprofile analyze`."""

from argparse import Namespace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from modelprofile.analysis.analyze import analyze
from modelprofile.api.report import PAGE_FILE, Report
from modelprofile.storage import Location

from ..errors import Exit
from ..output import note, print_report
from .sources import as_local, start_report


def execute(options: Namespace) -> Exit:
    with as_local(options.paths) as paths:
        files, report = start_report(paths)
        if options.output:
            folder = _analyze_into(Location(options.output), files, report)
        else:
            analyze(files, report)
    print_report(report, options.json)
    if options.output:
        note(f"Results: {folder / PAGE_FILE}")
    return Exit.DONE


def _analyze_into(output: Location, files: list[Path], report: Report) -> Location:
    from modelprofile.report.folder import folder_name, local_run_name, new_results_folder, write_report
    from modelprofile.report.trace_files import write_trace_files

    name = folder_name(local_run_name(report.name.partition(".")[0]), datetime.now(UTC))
    with new_results_folder(output, name) as folder:
        analyze(files, report, partial(write_trace_files, folder))
        write_report(folder, report)
    return output / name
