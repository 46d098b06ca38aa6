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
    handover_us=[20, 21],
    one_thread_ms=15,
)
APART, TOGETHER = {"handover_us": [50, 50]}, {"handover_us": [8, 8]}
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
        ({"latency_p50_ms": 12, **APART}, "WithinBudget"),
        ({"latency_p50_ms": 12, "handover_us": [50, 20]}, "WithinBudget"),
        ({"latency_p50_ms": 12, "handover_us": [25, 25]}, "BudgetExceeded"),
        ({"latency_p50_ms": 12, **TOGETHER}, "BudgetExceeded"),
        ({"latency_p50_ms": 12, **APART, "one_thread_ms": 18}, "BudgetExceeded"),
        ({"latency_p50_ms": 12, **APART, "one_thread_ms": None}, "BudgetExceeded"),
        ({"latency_p50_ms": 12, **APART, "torch_version": "newer"}, "BudgetExceeded"),
        ({"latency_p50_ms": 14, **APART}, "BudgetExceeded"),
        (TOGETHER, "WithinBudget"),
        ({**TOGETHER, "one_thread_ms": 18}, "BudgetExceeded"),
        ({**APART, "one_thread_ms": 18}, "WithinBudget"),
        ({"one_thread_ms": 18}, "WithinBudget"),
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


@pytest.mark.parametrize(("one_thread_ms", "words"), [(18, "from 15 ms to 18 ms (+20.0%)"), (None, "measure again")])
def test_a_verdict_after_the_cores_moved_says_what_it_rests_on(one_thread_ms, words):
    result = RESULT.model_copy(update=TOGETHER | {"one_thread_ms": one_thread_ms})
    message = judge(Budget(max_slowdown_percent=10), result, Reference("old", RESULT, "")).message
    assert "between its cores faster" in message and words in message
