"""`pull` and `report`."""

import tempfile
import webbrowser
from argparse import Namespace
from pathlib import Path

from modelprofile.api.budget import WITHIN_BUDGET
from modelprofile.api.report import PAGE_FILE, REPORT_FILE, BudgetResult, Report

from ..errors import Exit
from ..local.sources import explaining_errors, read_stored_report
from ..output import note, print_report
from .stored_results import Folder, StoredResults, stored_results


def execute(options: Namespace) -> Exit:
    with stored_results(options.name, options) as results:
        if options.command == "pull":
            print(_pull(results, Path(options.output)))
            return Exit.DONE
        report = fetch_report(results, results.find())
    if results.wants_current and not options.json:
        report.budget = _present_verdict(results)
    if options.open:
        from modelprofile.report.page import render_page

        # It has to outlast this command, for the browser to read it.
        page = Path(tempfile.mkdtemp(prefix="modelprofile-"), PAGE_FILE)
        page.write_text(render_page(report), encoding="utf-8")
        print(page)
        if not webbrowser.open(page.as_uri()):
            note("No browser could be started; open that file yourself.")
    else:
        print_report(report, options.json)
    return Exit.DONE


def fetch_report(results: StoredResults, folder: Folder) -> Report:
    with tempfile.TemporaryDirectory() as copy:
        results.fetch(folder, Path(copy), REPORT_FILE)
        return read_stored_report(Path(copy))


def _present_verdict(results: StoredResults) -> BudgetResult | None:
    """The budget may have been edited since the run, or its baseline have come later."""
    given = (each for each in results.status.conditions or () if each.type == WITHIN_BUDGET)
    return next((BudgetResult(passed=it.status == "True", reason=it.reason, message=it.message) for it in given), None)


def _pull(results: StoredResults, output: Path) -> Path:
    folder = results.find()
    target = output / folder.name
    if target.exists():
        note("It is here already.")
        return target
    with explaining_errors():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".pulling-", dir=target.parent) as hidden:
            results.fetch(folder, Path(hidden, "run"))
            Path(hidden, "run").rename(target)
    return target
