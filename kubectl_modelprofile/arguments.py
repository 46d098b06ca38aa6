"""The commands and their flags."""

from argparse import ArgumentParser

_EXIT_STATUS = "Exit status: 0 done, 1 the workload failed, 2 bad input."


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        description="Find out why a PyTorch model is slow, and what to change.", epilog=_EXIT_STATUS
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, module: str, purpose: str) -> ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        command.set_defaults(module=module)
        return command

    run = add("run", "local.run", "profile a manifest or Arena's config.json on this machine")
    run.add_argument("file", metavar="FILE")
    run.add_argument("--output", metavar="DIR", help="where the run's folder goes (default: output.path, or ./results)")
    run.add_argument("--json", action="store_true", help="print report.json instead of the summary")

    analyze = add("analyze", "local.analyze", "analyse Kineto traces: files, folders, or results of ours")
    analyze.add_argument("paths", metavar="PATH", nargs="+")
    analyze.add_argument("--output", metavar="DIR", help="write a results folder, with report.html, below DIR")
    analyze.add_argument("--json", action="store_true", help="print report.json instead of the summary")

    compare = add("compare", "local.compare", "explain the difference between two runs or traces")
    compare.add_argument("before", metavar="A")
    compare.add_argument("after", metavar="B")
    compare.add_argument("--json", action="store_true", help="print the whole comparison as JSON")
    return parser
