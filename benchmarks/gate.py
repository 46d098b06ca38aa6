"""How often the budget's slowdown check is wrong, at a limit of 10%. Each run is a process of its own."""

from modelprofile.api.budget import Budget, Reference, judge
from modelprofile.api.report import Report
from modelprofile.api.status import Summary
from modelprofile.report.summary import summarise

from .processes import model_of, profile
from .results import show

_COMPARISONS = 50


def _run(layers: int) -> Summary:
    return summarise(
        Report.model_validate(profile(model=model_of("perceptron", {"shape": [64, 256]}, kwargs={"layers": layers})))
    )


def main() -> None:
    budget, alarms, caught, baseline = Budget(max_slowdown_percent=10), 0, 0, _run(10)
    for _ in range(_COMPARISONS):
        # Twelve layers are 20% more work than ten.
        reference, slower, same = Reference("", baseline, ""), _run(12), _run(10)
        alarms += not judge(budget, same, reference).passed
        caught += not judge(budget, slower, reference).passed
        baseline = same
    show(f"False alarms in {_COMPARISONS} comparisons of a model with itself", alarms, at_most=1)
    show(f"20% slowdowns caught, of {_COMPARISONS}", caught, at_least=48)
