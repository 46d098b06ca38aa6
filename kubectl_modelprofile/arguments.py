"""The commands and their flags."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

_EXIT_STATUS = "Exit status: 0 done, 1 the workload failed, 2 bad input, 3 over budget."
_SOURCES = "a trace, a folder, a URL, or a profile's NAME or NAME@RUN"


class _ShowVersion(Action):
    """Looked up only when asked for, which keeps the start quick."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(version("modelprofile"))
        parser.exit()


def build_parser() -> ArgumentParser:
    description = "Find out why a PyTorch model is slow, and what to change."
    parser = ArgumentParser(description=description, epilog=_EXIT_STATUS)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    _add_connection(parser, default=None)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, module: str, purpose: str, *, connects: bool = True) -> ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        command.set_defaults(module=module, command=name)
        if connects:
            _add_connection(command, default=SUPPRESS)
        return command

    run = add("run", "local.run", "profile a script, a model or a manifest on this machine", connects=False)
    _add_workload(run)
    run.add_argument("--dry-run", action="store_true", help="print the manifest that this stands for, and run nothing")
    run.add_argument(
        "--output", metavar="DIR", help="folder or URL for the run's folder (default: output.path, or ./results)"
    )
    baseline = run.add_mutually_exclusive_group()
    baseline.add_argument(
        "--baseline", metavar="FOLDER", help="an earlier run, for budget.maxSlowdownPercent (10 when unset)"
    )
    baseline.add_argument("--against", metavar="FILE", help="the same, with an older FILE that is timed in turns")
    _add_json(run)

    analyze = add(
        "analyze",
        "local.quick_start",
        "analyse Kineto traces: files, folders, archives, URLs, or our results",
        connects=False,
    )
    analyze.add_argument("paths", metavar="PATH", nargs="+")
    analyze.add_argument("--output", metavar="DIR", help="write a results folder, with report.html, below DIR")
    analyze.add_argument(
        "--peak-tflops",
        metavar="PRECISION=TFLOPS",
        action="append",
        default=[],
        help="one device's dense peak, such as bfloat16=989; repeat it for other precisions",
    )
    analyze.add_argument("--peak-bandwidth", metavar="GB/S", help="one device's memory bandwidth")
    _add_json(analyze)

    compare = add("compare", "compare", "explain the difference between two runs, or rank more and show their trend")
    _completes_profiles(compare.add_argument("sources", metavar="RUN", nargs="+", help=_SOURCES))
    compare.add_argument("--rank", action="store_true", help="rank even two")
    form = compare.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the whole comparison as JSON")
    form.add_argument("--markdown", action="store_true", help="print it for a pull request")
    compare.add_argument("--html", metavar="FILE", help="also write it as a page")
    _add_storage(compare)

    _add_submit(
        add("submit", "cluster.submit", "start a profile on the cluster, as run does here, or of an existing Job")
    )
    _add_attach(add("attach", "cluster.attach", "trace pods that are running, and say why they are slow"))
    patch = add("patch", "cluster.sidecar_patch", "print the JSON patch that makes a workload's pods traceable")
    patch.add_argument("workload", metavar="KIND/NAME|FILE")
    patch.add_argument("--image", help="the chart's image (default: that of the operator's Deployment)")
    listing = add("list", "cluster.inspect", "list profiles")
    listing.add_argument("-A", "--all-namespaces", action="store_true")
    _add_format(listing)
    _add_format(_named(add("get", "cluster.inspect", "show a profile's parameters, pods and result")))
    logs = _named(add("logs", "cluster.logs", "print the workload's output"), "NAME[@RUN]")
    logs.add_argument("-f", "--follow", action="store_true", help="wait for the run to start, and follow it")
    logs.add_argument("-c", "--container", choices=("prepare", "profile", "publish"), default="profile")
    logs.add_argument("--node", type=int, default=0, help="of a run on several nodes")
    report = _named(add("report", "cluster.results", "show a run's whole result"), "NAME[@RUN]")
    report.add_argument("--open", action="store_true", help="open the page in a browser")
    _add_json(report)
    pull = _named(add("pull", "cluster.results", "download a run's results folder"), "NAME[@RUN]")
    pull.add_argument("--output", metavar="DIR", default=".", help="where the folder goes (default: here)")
    runs = _named(add("runs", "cluster.runs", "list the results folders that a profile has in storage"))
    runs.add_argument("-o", "--output", choices=("json",))
    prune = _named(add("prune", "cluster.runs", "remove a profile's older results folders, but never its baseline"))
    prune.add_argument("--keep-last", type=int, metavar="N", help="how many of the newest stay (default: keepLast)")
    prune.add_argument("--earlier", action="store_true", help="also those of earlier profiles of this name")
    prune.add_argument("--dry-run", action="store_true", help="list them, and remove nothing")
    for command in (logs, report, pull, runs, prune):
        _add_storage(command)
    rerun = _named(add("rerun", "cluster.rerun", "start another run of a profile"))
    rerun.add_argument("--wait", action="store_true", help="show progress and the verdict, and exit as run does")
    board = add("tensorboard", "tensorboard", "serve results in TensorBoard, or forward a profile's to this machine")
    results = "a folder or URL with results (default: ./results), or a profile's NAME"
    _completes_profiles(board.add_argument("name", metavar="FOLDER|NAME", nargs="?", default="./results", help=results))
    board.add_argument("--port", type=int, default=6006, help="0 picks a free one")
    _add_format(add("top", "cluster.top", "show each node's total and allocated GPUs"))
    delete = add("delete", "cluster.inspect", "delete profiles; their results stay")
    _completes_profiles(delete.add_argument("names", metavar="NAME", nargs="+"))
    completion = add("completion", "completion", "print a shell's completion script", connects=False)
    completion.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))
    return parser


def parse(parser: ArgumentParser, arguments: Sequence[str]) -> Namespace:
    """For `run` and `submit`, all that follows `--` is a script's command, with flags of its own."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if not {"run", "submit"} & {*arguments[:end]}:
        end = len(arguments)
    return parser.parse_args(arguments[:end], Namespace(script=list(arguments[end + 1 :])))


def _add_connection(parser: ArgumentParser, default: str | None) -> None:
    """As in kubectl, these may come before or after the command."""
    parser.add_argument("-n", "--namespace", default=default)
    parser.add_argument("--context", default=default)
    parser.add_argument("--kubeconfig", default=default)


def _add_workload(command: ArgumentParser) -> None:
    forms = ("train.py [-- ARGUMENT...]", "-- COMMAND...", "model.pt --input 1x3x224x224", "--hf NAME", "MANIFEST")
    command.usage = "\n       ".join(f"%(prog)s [OPTIONS] {form}" for form in forms)
    files = "a script, a saved model, nets.py:build for a function that builds one, a manifest, or Arena's config.json"
    command.add_argument("file", metavar="FILE", nargs="?", help=files)
    command.add_argument("--hf", metavar="NAME", help="a Hugging Face model, by its name or its folder")
    for flag, metavar, purpose in (
        ("--input", "[NAME=]SHAPE[:DTYPE]", "a model's input, such as 1x128:int64, or a file of real ones; repeatable"),
        ("--set", "FIELD=VALUE", "any field of the manifest, such as profiler.withStack=true; repeatable"),
    ):
        command.add_argument(flag, metavar=metavar, action="append", default=[], help=purpose)
    command.add_argument("--tune", action="store_true", help="also measure which changes make the model faster")


def _add_storage(command: ArgumentParser) -> None:
    where = "where the runs are, once their profile is deleted (default: the claim NAME-results)"
    command.add_argument("--from", dest="storage", metavar="CLAIM[:PATH]|URL", help=where)
    command.add_argument("--image", help="the chart's image, to read a claim with when nothing else names it")


def _add_json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print report.json instead of the summary")


def _add_format(command: ArgumentParser) -> None:
    command.add_argument("-o", "--output", choices=("json", "yaml", "wide"))


def _named(command: ArgumentParser, metavar: str = "NAME") -> ArgumentParser:
    _completes_profiles(command.add_argument("name", metavar=metavar))
    return command


def _completes_profiles(argument: Any) -> None:
    def names(parsed_args: Namespace, **_: object) -> list[str]:
        from .cluster.kubectl import Kubectl

        return [profile["metadata"]["name"] for profile in Kubectl(parsed_args).get("modelprofiles")["items"]]

    argument.completer = names


def _add_attach(attach: ArgumentParser) -> None:
    attach.add_argument("pod", metavar="POD", nargs="?")
    attach.add_argument("-l", "--selector", metavar="LABEL=VALUE,...", help="every running pod with these labels")
    attach.add_argument("-c", "--container", help="only this container")
    attach.add_argument("--seconds", type=float, help="how long to trace (default: 2)")
    attach.add_argument("--name", help="the profile's name (default: a new one)")
    attach.add_argument("--tensorboard", action="store_true", help="serve the result in TensorBoard")
    attach.add_argument("--dry-run", action="store_true", help="print the manifest, and send nothing")


def _add_submit(submit: ArgumentParser) -> None:
    _add_workload(submit)
    submit.add_argument("-f", "--filename", help="the same, as kubectl spells it")
    submit.add_argument(
        "--from",
        dest="original",
        metavar="KIND/NAME|FILE",
        help="profile a copy of a Job, CronJob, Deployment, Pod or PyTorchJob, such as job/train",
    )
    submit.add_argument("-c", "--container", help="with --from, the container to profile, where there are several")
    submit.add_argument(
        "--writable",
        metavar="CLAIM|PATH",
        action="append",
        default=[],
        help="with --from, let the copy write to this claim or mount path; the others are read-only",
    )
    submit.add_argument("--dry-run", action="store_true", help="print the manifest, and send nothing")
    submit.add_argument("-o", "--output", choices=("json", "yaml"))
    submit.add_argument("--wait", action="store_true", help="show progress and the verdict, and exit as run does")
    arena = submit.add_argument_group("the flags of `arena model analyze profile` and `benchmark`")
    for flag in (
        "--name",
        "--image",
        "--image-pull-policy",
        "--cpu",
        "--memory",
        "--model-config-file",
        "--report-path",
    ):
        arena.add_argument(flag)
    arena.add_argument("--gpus", type=int, help="0 without a manifest, as in Arena")
    for flag in ("--concurrency", "--requests"):
        arena.add_argument(flag, type=int)
    arena.add_argument("--duration", type=float, metavar="SECONDS")
    for flags, metavar in (
        (("-d", "--data"), "CLAIM:/PATH"),
        (("-e", "--env"), "NAME=VALUE"),
        (("--selector",), "LABEL=VALUE"),
        (("--toleration",), "KEY[=VALUE][:EFFECT[,OPERATOR]]|all"),
        (("--image-pull-secret",), "NAME"),
    ):
        arena.add_argument(*flags, metavar=metavar, action="append", default=[])
    arena.add_argument("--tensorboard", nargs="?", const="true", choices=("true", "false"))
    arena.add_argument("--tensorboard-image", help="accepted and not used: the installation's TensorBoard is")
    arena.add_argument("--loglevel", help="debug prints the manifest that is sent")
