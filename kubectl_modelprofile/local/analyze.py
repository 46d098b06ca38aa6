"""`modelprofile analyze`."""

from argparse import Namespace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from modelprofile.analysis.analyze import analyze
from modelprofile.api.report import PAGE_FILE, Report

from ..errors import Exit
from ..output import note, print_report
from .sources import as_source, explaining_errors, start_report


def execute(options: Namespace) -> Exit:
    with explaining_errors():
        files, report = start_report([as_source(path) for path in options.paths])
        if options.output:
            folder = _analyze_into(Path(options.output), files, report)
        else:
            analyze(files, report)
    print_report(report, options.json)
    if options.output:
        note(f"Results: {folder / PAGE_FILE}")
    return Exit.DONE


def _analyze_into(output: Path, files: list[Path], report: Report) -> Path:
    from modelprofile.report.folder import folder_name, local_run_name, new_results_folder, write_report
    from modelprofile.report.trace_files import write_trace_files

    name = folder_name(local_run_name(report.name.partition(".")[0]), datetime.now(UTC))
    with new_results_folder(output, name) as folder:
        analyze(files, report, partial(write_trace_files, folder))
        write_report(folder, report)
    return output / name
