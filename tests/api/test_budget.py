import pytest

from modelprofile.api.budget import Budget, Judgement, judge, replaces_baseline
from modelprofile.api.run import VERDICT_BYTES, Verdict
from modelprofile.api.status import BaselineRun, Summary

RESULT = Summary(
    hardware="1 x A", workload="W", latency_p50_ms=10, latency_p99_ms=12, throughput=100, peak_memory_mi_b=500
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
    unmeasured = judge(Budget.model_validate({field: met}), Summary(), NONE)
    assert not unmeasured.passed and not unmeasured.may_be_noise and over.may_be_noise


def slowdown(change, before=None):
    baseline = BaselineRun(name="old", timing=RESULT.model_copy(update=before or {}).timing())
    return judge(Budget(max_slowdown_percent=10), RESULT.model_copy(update=change), baseline)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"latency_p50_ms": 10.9}, "WithinBudget"),
        ({"latency_p50_ms": 11.2}, "BudgetExceeded"),
        ({"latency_p50_ms": 11.2, "spread_percent": 3}, "WithinBudget"),
        ({"latency_p50_ms": 12, "spread_percent": 300}, "BudgetExceeded"),
        ({"throughput": 17}, "BudgetExceeded"),
        ({"throughput": 83, "mean_error_percent": 300}, "BudgetExceeded"),
        ({"throughput": 89}, "BudgetExceeded"),
        ({"throughput": 89, "mean_error_percent": 3}, "WithinBudget"),
        ({"latency_p50_ms": 12, "throughput": 200}, "BudgetExceeded"),
        ({"hardware": "1 x B"}, "BaselineUnusable"),
        ({"workload": "other inputs"}, "BaselineUnusable"),
    ],
)
def test_slowdown(change, reason):
    judgement = slowdown(change)
    assert judgement.reason == reason and judgement.is_slower == (reason == "BudgetExceeded")


def test_the_figures_of_the_first_releases_probe_decide_nothing():
    before = {"handover_us": [20, 31], "one_thread_ms": 15}
    assert not slowdown({"latency_p50_ms": 13.4, **before}, before).passed
    assert slowdown({"latency_p50_ms": 8, **before, "one_thread_ms": 18}, before).passed


def test_stalls_count_in_a_script_whose_batch_size_is_not_known():
    judgement = slowdown({"throughput": None, "latency_mean_ms": 60}, {"throughput": None, "latency_mean_ms": 10})
    assert not judgement.passed and "mean time of a step went from 10 ms to 60 ms" in judgement.message


def test_a_script_whose_batch_size_changed_is_judged_by_the_sample():
    assert not slowdown({"batch_size": 4, "latency_p50_ms": 8}, {"batch_size": 8}).passed
    assert slowdown({"batch_size": 16, "latency_p50_ms": 19}, {"batch_size": 8}).passed


def test_a_script_with_other_paths_has_the_same_inputs():
    assert slowdown({"workload": "other", "arguments": "a"}, {"arguments": "a"}).passed
    assert slowdown({"arguments": "a"}).passed, "a baseline of the first release has only the whole command"
    assert slowdown({"workload": "other", "arguments": "b"}, {"arguments": "a"}).reason == "BaselineUnusable"


def test_a_verdict_on_unsteady_timings_says_so():
    assert "timings of old were not steady" in slowdown({}, {"steady": False}).message
    assert "varied by 30%" in slowdown({"spread_percent": 30}).message
    assert "varied" not in slowdown({"spread_percent": 30, "latency_p50_ms": 30}).message


@pytest.mark.parametrize(
    ("change", "replaces"),
    [
        ({"latency_p50_ms": 10.9, "throughput": 92}, False),
        ({"latency_p50_ms": 9.7, "throughput": 103}, False),
        ({"latency_p50_ms": 9, "throughput": 111}, True),
        ({"latency_p50_ms": 9, "throughput": 111, "spread_percent": 8}, False),
        ({"throughput": 300}, True),
        ({"latency_p50_ms": 9, "throughput": 92}, False),
        ({"latency_p50_ms": 50, "hardware": "1 x B"}, True),
    ],
)
def test_only_a_run_that_is_faster_beyond_noise_or_of_another_kind_replaces_a_baseline(change, replaces):
    assert replaces_baseline(RESULT, RESULT.model_copy(update=change)) == replaces


def test_a_verdict_with_a_baseline_fits_a_termination_message_in_any_language():
    long = "模" * 150
    summary = RESULT.model_copy(update=dict.fromkeys(("hardware", "workload", "device", "best_setting"), long))
    baseline = BaselineRun(name="f" * 200, timing=summary.timing())
    text = Verdict(reason="Completed", message=long, summary=summary, baseline=baseline).to_termination_message()
    sent = Verdict.model_validate_json(text)
    assert len(text.encode()) <= VERDICT_BYTES
    assert judge(Budget(max_slowdown_percent=10), sent.summary, sent.baseline).reason == "WithinBudget"
