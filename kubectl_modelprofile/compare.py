"""`modelprofile compare`."""

import re
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from modelprofile.analysis.compare import Comparison, compare
from modelprofile.analysis.discovery import find_results_folders
from modelprofile.analysis.ranking import Ranking, rank
from modelprofile.api.report import REPORT_FILE, TUNED_FOLDER, Report
from modelprofile.api.storage import is_url
from modelprofile.report.comparison_text import describe
from modelprofile.storage import Location

from .errors import CommandError, Exit
from .local.sources import explaining_errors, load_report
from .output import console, note, print_json

_PODS_AT_ONCE = 4
_PROFILE_NAME = re.compile(r"(?!.*\.(json|gz)$)[a-z0-9][-a-z0-9.]*(@[-\w.]+)?")


def execute(options: Namespace) -> Exit:
    if len(options.sources) == 1:
        reports = _load_all(options, options.sources[0])
    else:
        # Reading a profile is mostly waiting for a pod. Traces are not read on threads, since their reader forks.
        with ThreadPoolExecutor(_PODS_AT_ONCE) as pool:
            each = pool.map if all(map(_is_profile, options.sources)) else map
            reports = list(each(partial(_load, options), options.sources))
    if len(reports) < 2:
        raise CommandError("compare needs two or more runs, or one folder or profile that has as many")
    result = rank(reports) if options.rank or len(reports) > 2 else compare(*reports)
    if options.html is not None:
        _write_page(result, Path(options.html))
    if options.json:
        print_json(result)
    elif options.markdown:
        from modelprofile.report.markdown_comparison import render_markdown

        sys.stdout.buffer.write(render_markdown(describe(result)).encode())
    else:
        from modelprofile.report.terminal_comparison import show_comparison

        show_comparison(describe(result), console())
    return Exit.DONE


def _write_page(result: Comparison | Ranking, file: Path) -> None:
    from modelprofile.report.page_comparison import render_comparison_page

    # `--html a.json b.json c.json` must not cost a trace, nor `--html RUN/report.html` a run's page.
    is_a_runs_page = file.exists() and (file.parent / REPORT_FILE).exists() and file.stem == Path(REPORT_FILE).stem
    if is_a_runs_page or (file.is_file() and file.stat().st_size and file.suffix.lower() not in (".html", ".htm")):
        raise CommandError(f"--html would replace {file}; name another file")
    with explaining_errors():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(render_comparison_page(result), encoding="utf-8")
    note(f"Page: {file}")


def _is_profile(source: str) -> bool:
    return not Path(source).exists() and bool(_PROFILE_NAME.fullmatch(source))


def _has_figures(report: Report) -> bool:
    return bool(report.workers or report.benchmark)


def _load(options: Namespace, source: str) -> Report:
    if _is_profile(source):
        from .cluster.results import fetch_report
        from .cluster.stored_results import stored_results

        try:
            with stored_results(source, options) as results:
                report = fetch_report(results, results.find())
        except CommandError as error:
            raise CommandError(f"{source} is no file here, and as a profile: {error}") from None
    else:
        report = load_report(source)
        location = Location(source if is_url(source) else Path(source).resolve())
        with explaining_errors():
            is_tuned = location.name == TUNED_FOLDER and (location.parent / REPORT_FILE).is_file()
        if is_tuned and not report.benchmark:  # Its batch size and its figures are in the run's report.
            report.tuning = load_report((location.parent / REPORT_FILE).text).tuning
    if not _has_figures(report):
        raise CommandError(f"{source} is a run that failed before it measured anything")
    return _named(report, source)


def _load_all(options: Namespace, source: str) -> list[Report]:
    """The runs that an output or a profile has, the oldest first."""
    if _is_profile(source) and "@" not in source:
        from .cluster.results import fetch_report
        from .cluster.stored_results import stored_results

        with stored_results(source, options) as results:
            reports = [
                _named(fetch_report(results, folder), f"{source}@{results.number_of(run) or run.folder}")
                for folder, run in results.stored.items()
            ]
    else:
        with explaining_errors():
            if is_url(source):
                inside = (Location(source) / name for name in Location(source).children())
                folders = [each for each in inside if (each / REPORT_FILE).is_file()]
            else:
                folders = list(map(Location, find_results_folders(Path(source))))
        reports = [_named(load_report((each / REPORT_FILE).text), each.name) for each in folders]
    completed = [report for report in reports if _has_figures(report) and not report.failure]
    if left_out := len(reports) - len(completed):
        note(f"{left_out} of the {len(reports)} runs failed, and are left out.")
    return sorted(completed, key=lambda report: report.created_at.timestamp())


def _named(report: Report, name: str) -> Report:
    report.name = name.encode(errors="replace").decode()
    return report
