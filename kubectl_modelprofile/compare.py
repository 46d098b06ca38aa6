"""`modelprofile compare`."""

import re
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from modelprofile.analysis.compare import compare
from modelprofile.analysis.ranking import rank
from modelprofile.api.report import Report

from .errors import CommandError, Exit
from .local.sources import load_report
from .output import console, print_json

_PODS_AT_ONCE = 4
_PROFILE_NAME = re.compile(r"(?!.*\.(json|gz)$)[a-z0-9][-a-z0-9.]*(@\d+)?")


def execute(options: Namespace) -> Exit:
    if len(options.sources) < 2:
        raise CommandError("compare needs two or more runs")
    # Reading a profile is mostly waiting for a pod. Traces are not read on threads, since their reader forks.
    with ThreadPoolExecutor(_PODS_AT_ONCE) as pool:
        each = pool.map if all(map(_is_profile, options.sources)) else map
        reports = list(each(partial(_load, options), options.sources))
    ranking = rank(reports) if options.rank or len(reports) > 2 else None
    if options.json:
        print_json(ranking or compare(*reports))
        return Exit.DONE
    from modelprofile.report.terminal_comparison import show_comparison, show_ranking

    if ranking:
        show_ranking(ranking, console())
    else:
        show_comparison(compare(*reports), console())
    return Exit.DONE


def _is_profile(source: str) -> bool:
    return not Path(source).exists() and bool(_PROFILE_NAME.fullmatch(source))


def _load(options: Namespace, source: str) -> Report:
    if _is_profile(source):
        from .cluster.results import fetch_report

        try:
            report = fetch_report(source, options)
        except CommandError as error:
            raise CommandError(f"{source} is no file here, and as a profile: {error}") from None
    else:
        report = load_report(source)
    if not report.workers and not report.benchmark:
        raise CommandError(f"{source} is a run that failed before it measured anything")
    report.name = source.encode(errors="replace").decode()
    return report
