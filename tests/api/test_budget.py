import pytest

from modelprofile.api.budget import Budget, Judgement, Reference, judge
from modelprofile.api.status import Summary

RESULT = Summary(
    hardware="1 x A",
    workload="W",
    latency_p50_ms=10,
    latency_p99_ms=12,
    throughput=100,
    peak_memory_mi_b=500,
    reference_ms=1,
)
NONE = Judgement("NoBaseline", "None.")


@pytest.mark.parametrize(
    ("field", "met", "missed"),
    [
        ("maxLatencyP50Ms", 10, 9.9),
        ("maxLatencyP99Ms", 12, 11),
        ("minThroughput", 100, 101),
        ("maxMemoryMiB", 500, 499),
    ],
)
def test_each_limit(field, met, missed):
    assert judge(Budget.model_validate({field: met}), RESULT, NONE).passed
    over = judge(Budget.model_validate({field: missed}), RESULT, NONE)
    assert over.reason == "BudgetExceeded" and f"{met}" in over.message and f"{missed}" in over.message
    assert not judge(Budget.model_validate({field: met}), Summary(), NONE).passed


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"latency_p50_ms": 10.9}, "WithinBudget"),
        ({"latency_p50_ms": 11.2}, "BudgetExceeded"),
        ({"latency_p50_ms": 11.2, "spread_percent": 3}, "WithinBudget"),
        ({"latency_p50_ms": 12, "spread_percent": 300}, "BudgetExceeded"),
        ({"latency_p50_ms": 12, "reference_ms": 1.15}, "WithinBudget"),
        ({"latency_p50_ms": 11.2, "reference_ms": 1.05}, "BudgetExceeded"),
        ({"latency_p50_ms": 14, "reference_ms": 2}, "BudgetExceeded"),
        ({"latency_p50_ms": 12, "reference_ms": 1.15, "torch_version": "newer"}, "BudgetExceeded"),
        ({"hardware": "1 x B"}, "BaselineUnusable"),
        ({"workload": "other inputs"}, "BaselineUnusable"),
    ],
)
def test_slowdown(change, reason):
    judgement = judge(
        Budget(max_slowdown_percent=10), RESULT.model_copy(update=change), Reference("old", RESULT, "compare it")
    )
    assert judgement.reason == reason
    assert ("compare it" in judgement.message) == (reason == "BudgetExceeded")


def test_a_verdict_on_unsteady_timings_says_so():
    unsteady = Reference("old", RESULT.model_copy(update={"steady": False}), "")
    assert "timings of old were not steady" in judge(Budget(max_slowdown_percent=10), RESULT, unsteady).message


def test_a_pass_on_a_machine_that_has_become_faster_says_so():
    slower_machine = Reference("old", RESULT.model_copy(update={"reference_ms": 1.25}), "")
    judgement = judge(Budget(max_slowdown_percent=10), RESULT, slower_machine)
    assert judgement.passed and "20% less time" in judgement.message
