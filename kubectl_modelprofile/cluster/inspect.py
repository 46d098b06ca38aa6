"""`list`, `get` and `delete`."""

from argparse import Namespace
from collections.abc import Sequence

import yaml

from modelprofile.api.status import Status
from modelprofile.report.text import printable

from ..errors import Exit
from ..output import note
from .kubectl import PROFILES, Kubectl


def execute(options: Namespace) -> Exit:
    kubectl = Kubectl(options)
    if options.command == "delete":
        print(kubectl("delete", PROFILES, "--", *options.names), end="")
        return Exit.DONE
    form = [f"--output={options.output}"] if options.output else []
    if options.command == "list":
        text = kubectl("get", PROFILES, *form, *(["--all-namespaces"] if options.all_namespaces else []))
        if not text:
            note("No profiles found." if options.all_namespaces else "No profiles in this namespace; -A lists all.")
        print(text, end="")
    elif form:
        print(kubectl("get", PROFILES, *form, "--", options.name), end="")
    else:
        _describe(kubectl, options.name)
    return Exit.DONE


def print_columns(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    cells = [[printable("-" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print((indent + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip())


def show_result(status: Status) -> None:
    rows: list[tuple[str, object]] = [("Phase", f"{status.phase} ({status.reason})"), ("Message", status.message)]
    if summary := status.summary:
        percentiles = {"p50": summary.latency_p50_ms, "p99": summary.latency_p99_ms}
        latency = ", ".join(f"{name} {value:g} ms" for name, value in percentiles.items() if value)
        latency += ", traced" if latency and summary.traced else ""
        rows += [
            ("Device", summary.device),
            ("Latency", f"{latency}, not steady" if summary.steady is False else latency),
            ("Throughput", summary.throughput and f"{summary.throughput:g} samples/s"),
            ("GPU busy", summary.gpu_busy_percent and f"{summary.gpu_busy_percent:g}%"),
            ("Peak memory", summary.peak_memory_mi_b and f"{summary.peak_memory_mi_b:g} MiB"),
            ("Bottleneck", summary.bottleneck),
            ("Speedup", summary.speedup and f"{summary.speedup:g}x with {summary.best_setting}"),
            *((finding.id, finding.fix) for finding in summary.findings),
        ]
    extra = ((each.type, each.message) for each in status.conditions or () if each.message != status.message)
    rows += [*extra, ("Duration", status.duration), ("Results", status.results_path)]
    rows += [("Next run", status.next_run_time and f"{status.next_run_time:%Y-%m-%d %H:%M} UTC")]
    print_columns([(f"{name}:", value) for name, value in rows if value])


def _describe(kubectl: Kubectl, name: str) -> None:
    profile = kubectl.profile(name)
    status = Status.model_validate(profile.get("status", {}))
    print(f"{profile['metadata']['namespace']}/{name}\n\nParameters:")
    for line in yaml.safe_dump(profile["spec"], default_flow_style=None, width=110).splitlines():
        print(f"  {line}")
    if status.instances:
        print("\nInstances:")
        pods = [(each.name, each.state, each.restarts, each.node) for each in status.instances]
        print_columns([("NAME", "STATE", "RESTARTS", "NODE"), *pods], "  ")
    if len(status.history or ()) > 1:
        print("\nHistory:")
        runs = [
            (
                f"{name}@{run.number}",
                run.reason,
                f"{run.completion_time:%Y-%m-%d %H:%M}",
                run.summary and run.summary.latency_p50_ms,
            )
            for run in status.history or ()
        ]
        print_columns([("RUN", "REASON", "ENDED (UTC)", "P50-MS"), *runs], "  ")
    print()
    if status.phase:
        show_result(status)
    else:
        print("The operator has not seen this profile; check that it runs and watches this namespace.")
