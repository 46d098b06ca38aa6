"""`modelprofile compare`."""

from argparse import Namespace

from modelprofile.analysis.analyze import analyze
from modelprofile.analysis.compare import compare
from modelprofile.api.report import Report

from ..errors import CommandError, Exit
from ..output import console, print_json
from .sources import as_source, explaining_errors, start_report


def execute(options: Namespace) -> Exit:
    comparison = compare(_load(options.before), _load(options.after))
    if options.json:
        print_json(comparison)
    else:
        from modelprofile.report.terminal import show_comparison

        show_comparison(comparison, console())
    return Exit.DONE


def _load(source: str) -> Report:
    with explaining_errors():
        files, report = start_report([as_source(source)])
        if not report.workers:
            analyze(files, report)
    if not report.workers and not report.benchmark:
        raise CommandError(f"{source} is a run that failed before it measured anything")
    report.name = source.encode(errors="replace").decode()
    return report
