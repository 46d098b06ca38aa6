"""`pull` and `report`."""

import tempfile
import webbrowser
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modelprofile.api.report import PAGE_FILE, REPORT_FILE, Report
from modelprofile.api.status import PastRun, Status
from modelprofile.storage import Location

from ..errors import CommandError, Exit
from ..local.sources import explaining_errors, read_stored_report
from ..output import note, print_report
from .claim_reader import read_from_claim
from .kubectl import Kubectl


def execute(options: Namespace) -> Exit:
    if options.command == "pull":
        print(_pull(options))
    elif options.open:
        # It has to outlast this command, for the browser to read it.
        page = Path(tempfile.mkdtemp(prefix="modelprofile-"), PAGE_FILE)
        with fetched_file(options.name, options, PAGE_FILE) as fetched:
            fetched.replace(page)
        print(page)
        if not webbrowser.open(page.as_uri()):
            note("No browser could be started; open that file yourself.")
    else:
        print_report(fetch_report(options.name, options), options.json)
    return Exit.DONE


def fetch_report(name: str, options: Namespace) -> Report:
    with fetched_file(name, options, REPORT_FILE) as file:
        return read_stored_report(file.parent)


@contextmanager
def fetched_file(name: str, options: Namespace, file: str) -> Iterator[Path]:
    kubectl = Kubectl(options)
    with tempfile.TemporaryDirectory() as folder:
        _fetch(kubectl, *_find_run(kubectl, name), Path(folder), [file])
        yield Path(folder, file)


def _pull(options: Namespace) -> Path:
    kubectl = Kubectl(options)
    profile, run = _find_run(kubectl, options.name)
    target = Path(options.output, Location(str(run.results_path)).name)
    if target.exists():
        note("It is here already.")
        return target
    with explaining_errors():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".pulling-", dir=target.parent) as hidden:
            _fetch(kubectl, profile, run, Path(hidden, "run"), [])
            Path(hidden, "run").rename(target)
    return target


def _find_run(kubectl: Kubectl, name_and_run: str) -> tuple[Any, PastRun]:
    name, _, number = name_and_run.partition("@")
    profile = kubectl.profile(name)
    status = Status.model_validate(profile.get("status", {}))
    runs = {str(run.number): run for run in filter(None, (status.last_passing, *(status.history or ())))}
    run = runs.get(number or str(status.run and status.run.number))
    if run and run.results_path:
        return profile, run
    others = ", ".join(f"{name}@{key}" for key, each in runs.items() if each.results_path)
    state = f"has no results ({run.reason})" if run else "is not remembered" if number else "has not finished"
    raise CommandError(f"{name_and_run} {state}" + (f"; these have results: {others}" if others else ""))


def _fetch(kubectl: Kubectl, profile: Any, run: PastRun, target: Path, names: list[str]) -> None:
    if run.results_claim:
        read_from_claim(kubectl, profile, run, target, names)
        return
    source = Location(str(run.results_path))
    if not source.is_remote:
        raise CommandError(f"status names no claim for {source}")
    with explaining_errors():
        for name in names or source.files() or [REPORT_FILE]:
            (source / name).download(target / name)
