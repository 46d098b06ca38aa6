"""What tuning tried, as text for a terminal."""

from rich.console import Console
from rich.text import Text

from ..analysis.wording import duration
from ..api.report import TUNED_FOLDER, Report
from ..api.tuning import Candidate, TuningResult
from .terminal_text import plain, table
from .tuning import tuning_verdict

_SHORT_VERDICTS = {
    "Changes the outputs.": "wrong",
    "Not recommended without real inputs: give some with model.inputs[].file.": "unproven",
    "No gain beyond the noise.": "no gain",
    "Outside the budget.": "over budget",
    "The model as it was given.": "",
}


def show_tuning(report: Report, console: Console) -> None:
    if not (tuning := report.tuning):
        return
    figure = "p50" if tuning.goal == "Latency" else "Samples/s"
    headings = ["Setting", "Original", figure, "Speedup", "Error", "Top class", ""]
    rows = [_row(tuning, candidate) for candidate in tuning.candidates]
    if not any(row[-2] for row in rows):
        for row in (headings, *rows):
            del row[-2]
    console.print(Text("\n") + plain(tuning_verdict(report) or "", "bold"))
    if not rows:
        return
    console.print("", table(headings, rows, console.width, wrap=True))
    method = "The original was timed in turns with each setting. Outputs match up to an error of"
    console.print("", plain(f"{method} {tuning.tolerance:g}.", "dim"), sep="\n")
    for candidate in tuning.candidates:
        if candidate.speedup is None or _SHORT_VERDICTS.get(candidate.verdict) == "unproven":
            console.print(plain(f"{candidate.name}: {candidate.verdict}", "yellow"))
    if untried := [*(f"{name}, for lack of time" for name in tuning.out_of_time), *tuning.not_tried]:
        console.print(plain(f"Not tried: {'; '.join(untried)}.", "yellow"))
    if tuning.winner:
        _show_how_to_apply(tuning.winner, console)


def _row(tuning: TuningResult, candidate: Candidate) -> list[str]:
    if candidate.speedup is None:
        return [candidate.name, "", "", "", "", "", "failed"]
    if tuning.goal == "Latency":
        pair = [duration(ms * 1000) if ms else "" for ms in (candidate.original_p50_ms, candidate.latency_p50_ms)]
    else:
        pair = [f"{rate:,.1f}" if rate else "" for rate in (candidate.original_throughput, candidate.throughput)]
    interval, agreement = candidate.speedup_interval, candidate.top_class_agreement
    verdict = _SHORT_VERDICTS.get(candidate.verdict, candidate.verdict.rstrip(".").lower())
    margin = max(abs(end / candidate.speedup - 1) for end in interval) if interval else 0
    return [
        candidate.name,
        *pair,
        f"{candidate.speedup:.2f}x" + (f" ±{margin:.0%}" if margin else ""),
        "" if candidate.output_error is None else f"{candidate.output_error:.4f}",
        "" if agreement is None else f"{agreement:.1%}",
        "best" if candidate == tuning.best else verdict,
    ]


def _show_how_to_apply(winner: Candidate, console: Console) -> None:
    if winner.cost_per_million is not None:
        console.print(plain(f"The best setting costs {winner.cost_per_million:.3g} for a million samples."))
    if winner.usage:
        console.print(Text(f"\nThe results folder has it as {TUNED_FOLDER}/tuned.py:\n"))
    else:
        console.print(Text("\nTo apply it, given your `model` and a list of example `inputs`, call `run` instead:\n"))
    for line in (winner.usage or winner.code or "").splitlines():
        console.print(plain(f"    {line}".rstrip(), "cyan"), soft_wrap=True)
