"""`runs` and `prune`."""

import json
from argparse import Namespace
from typing import Any

from modelprofile.api.budget import Baseline, Budget
from modelprofile.api.status import Reason
from modelprofile.report.stored_runs import StoredRun, baseline_folders, surplus

from ..errors import CommandError, Exit
from ..output import note
from .inspect import print_columns
from .stored_results import Folder, StoredResults, stored_results


def execute(options: Namespace) -> Exit:
    if "@" in options.name:
        raise CommandError(f"{options.command} takes a profile's name, without a run")
    writable = options.command == "prune" and not options.dry_run
    with stored_results(options.name, options, writable=writable) as results:
        if options.command == "prune":
            _prune(results, options)
        else:
            _list(results, as_json=options.output == "json")
    return Exit.DONE


def _list(results: StoredResults, as_json: bool) -> None:
    baselines = _baselines(results) if results.profile else set()
    runs = [_describe(results, folder, run, run.folder in baselines) for folder, run in results.stored.items()]
    if as_json:
        print(json.dumps([{key: value for key, value in run.items() if value is not None} for run in runs], indent=2))
    elif not runs:
        note(f"No run of {results.name} is stored.")
    else:
        rows = [
            (
                run["run"],
                run["reason"] + (", baseline" if run["baseline"] else ""),
                run["createdAt"][:16].replace("T", " "),
                *(run[figure] and f"{run[figure]:.4g}" for figure in ("latencyP50Ms", "throughput")),
                run["folder"],
            )
            for run in runs
        ]
        print_columns([("RUN", "REASON", "ENDED (UTC)", "P50-MS", "THROUGHPUT", "FOLDER"), *rows])


def _describe(results: StoredResults, folder: Folder, run: StoredRun, is_baseline: bool) -> dict[str, Any]:
    number = results.number_of(run)
    reason: str = run.budget.reason if run.budget and not run.budget.passed else Reason.COMPLETED
    # Status has the latest verdict, unless it never learnt of the folder.
    if (known := results.remembered.get(number or 0)) and known.results_path:
        reason = known.reason
    return {
        "run": f"{results.name}@{number or run.folder}",
        "reason": run.failure.reason if run.failure else reason,
        "createdAt": run.created_at.isoformat(),
        "latencyP50Ms": run.benchmark and run.benchmark.latency_ms.p50,
        "throughput": run.benchmark and run.benchmark.throughput,
        "baseline": is_baseline,
        "folder": str(folder),
    }


def _baselines(results: StoredResults) -> set[str]:
    """Without the profile's spec, what its last passing run went by."""
    budget = results.spec.budget if results.spec else Budget(max_slowdown_percent=0, baseline=Baseline(stored=True))
    folders = baseline_folders(budget, list(results.stored.values()), results.namespace)
    return folders | set(budget.baseline_folders(results.status) if budget else ())


def _prune(results: StoredResults, options: Namespace) -> None:
    keep_last = options.keep_last if options.keep_last is not None else results.spec and results.spec.keep_last
    if not keep_last or keep_last < 1:
        raise CommandError("say how many runs stay, one or more, with --keep-last or the profile's keepLast")
    if not results.profile and not options.earlier:
        raise CommandError(f"no profile named {results.name} in this namespace; --earlier prunes a deleted one's runs")
    # By name, so that a run that was copied to a second output counts once.
    folders = {run.folder: folder for folder, run in results.stored.items()}

    def may_go(folder: Folder, run: StoredRun) -> bool:
        # A run of 0.1.0 does not name its namespace, and several may share a bucket.
        is_earlier = run.is_as_published and bool(run.origin or folder.claim)
        return results.is_own(run) or (options.earlier and is_earlier)

    own = [results.stored[folder] for folder in folders.values() if may_go(folder, results.stored[folder])]
    older = [folders[run.folder] for run in surplus(own, keep_last, _baselines(results))]
    for folder in older if options.dry_run else results.remove(older):
        print_columns([[folder]])
    done = "Would remove" if options.dry_run else "Removed"
    note(f"{done} {len(older)} of {len(own)} runs.")
    if (others := len(folders) - len(own)) and not options.earlier:
        note(f"{others} more are not known to be this profile's; --earlier includes those of earlier ones of its name.")
