"""What tuning found, in a sentence or two."""

from ..api.report import Report
from ..api.tuning import Candidate, TuningResult

_MOST_NAMED = 3


def tuning_verdict(report: Report) -> str | None:
    if not (tuning := report.tuning):
        return None
    doubt = None
    if tuning.stopped_by:
        doubt = f"Tuning is inconclusive: {tuning.stopped_by}"
    elif late := tuning.out_of_time:
        named = ", ".join(late[:_MOST_NAMED]) + (f" and {len(late) - _MOST_NAMED} more" if late[_MOST_NAMED:] else "")
        doubt = f"Tuning is inconclusive: there was no time for {named}. Raise tuning.timeLimitSeconds."
    if tuning.winner:
        found = _describe_winner(tuning, tuning.winner)
    elif doubt:
        found = None
    elif tuning.best:
        found = "Tuning found nothing faster that keeps the outputs."
    else:
        found = "Tuning found no setting within the budget."
    return " ".join(filter(None, (found, doubt)))


def _describe_winner(tuning: TuningResult, winner: Candidate) -> str:
    gain = "the speed" if tuning.goal == "Latency" else "the throughput"
    agreement = winner.top_class_agreement
    differing = f", although {1 - agreement:.1%} of top classes differ" if agreement not in (None, 1) else ""
    doubt = " There was no time to measure that again." if tuning.confirmed is False else ""
    return f"With {winner.name} it has {winner.speedup:.2f} times {gain}, and the outputs match{differing}.{doubt}"
