import json
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from modelprofile.analysis.compare import compare
from modelprofile.api.report import BenchmarkResult, Environment, Latency
from modelprofile.api.tuning import Candidate, TuningResult
from modelprofile.report.folder import write_report
from tests.commands import modelprofile
from tests.reports import report_of
from tests.trace_builder import steps_of

HOSTILE = "a|b `c` <img src=x> [d](https://example.invalid) @someone \\"


def trace_of(milliseconds, name="aten::mm"):
    def step(trace):
        trace.compute(1000 * milliseconds, name, name)
        trace.wait()

    return steps_of(step, 4)


def stored(folder, p50, *, batch=1, day=1, operator="aten::mm", device="GPU", **more):
    """A results folder of a run whose calls take `p50` milliseconds."""
    latency = Latency(p50=p50, p99=1.2 * p50, min=p50, max=2 * p50, mean=p50)
    figures = {"throughput": 1000 * batch / p50, "peak_memory_mi_b": 500, "calls": 300}
    noise = {"spread_percent": 1, "mean_error_percent": 1, "p99_error_percent": 10}
    report = report_of(
        trace_of(p50, operator).save(folder / "traces" / "rank0.json"),
        benchmark=BenchmarkResult(
            latency_ms=latency, batch_size=batch, warmup_calls=9, stable=True, **figures | noise | more
        ),
        environment=Environment(device=device, gpus=1, torch_version="2", threads=1, workload=f"batch {batch}"),
    )
    report.created_at = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=day)
    write_report(folder, report)
    return report


def verdicts(comparison):
    return {figure.name: figure.verdict for figure in comparison.figures}


def test_the_figures_lead_and_each_is_held_against_its_own_noise(tmp_path):
    before, after = stored(tmp_path / "a", 10), stored(tmp_path / "b", 12, peak_memory_mi_b=400)
    expected = {"throughput": "Worse", "p50": "Worse", "p99": "WithinNoise", "memory": "Better", "step": "Worse"}
    assert list(verdicts(compare(before, after)).items()) == list(expected.items())
    assert verdicts(compare(after, before))["throughput"] == "Better"
    assert set(verdicts(compare(before, stored(tmp_path / "c", 10.3))).values()) == {"WithinNoise"}
    assert verdicts(compare(before, stored(tmp_path / "d", 12, spread_percent=15)))["p50"] == "WithinNoise"
    noisy = compare(before, stored(tmp_path / "e", 17, spread_percent=25)).figures
    assert all((abs(each.change_percent) > each.noise_percent) == (each.verdict == "Worse") for each in noisy)
    lines = modelprofile("compare", "a", "b", cwd=tmp_path).stdout
    assert "B is worse in throughput (-16.7%), p50 (+20.0%) and better in memory (-20.0%), beyond noise." in lines
    assert lines.index("Throughput") < lines.index("Peak memory") < lines.index("aten::mm")


def test_what_a_run_did_not_measure_gets_no_verdict(tmp_path):
    few = stored(tmp_path / "few", 20, calls=6, spread_percent=None, mean_error_percent=None)
    figures = {figure.name: figure for figure in compare(stored(tmp_path / "a", 10), few).figures}
    assert figures["p99"].after is None and figures["p99"].change_percent is None
    assert figures["p50"].change_percent == 100 and figures["p50"].verdict is None


def test_runs_of_other_batch_sizes_are_compared_by_the_sample(tmp_path):
    comparison = compare(stored(tmp_path / "a", 10), stored(tmp_path / "b", 40, batch=16))
    p50 = comparison.figures[1]
    assert (p50.after, p50.change_percent, p50.verdict) == (2.5, -75, "Better")
    assert comparison.operators[0].change_us == pytest.approx(-7500) and comparison.operators[0].beyond_noise
    assert "10 ms and 40 ms" in comparison.caveats[0] and verdicts(comparison)["memory"] == "WithinNoise"


def test_so_is_the_trace_of_a_tuned_setting(tmp_path):
    report = stored(tmp_path / "run", 10)
    best = Candidate(name="batch 16", batch_size=16, verdict="", throughput=400, latency_p50_ms=40)
    report.tuning = TuningResult(goal="Throughput", tolerance=0, candidates=[best], best=best)
    write_report(tmp_path / "run", report)
    trace_of(40).save(tmp_path / "run" / "tuned" / "rank0.json")
    comparison = json.loads(modelprofile("compare", "run", "run/tuned/", "--json", cwd=tmp_path).stdout)
    changes = {figure["name"]: figure.get("changePercent") for figure in comparison["figures"]}
    assert (changes["throughput"], changes["p50"], round(changes["step"])) == (300, -75, -75)


def test_markdown_keeps_names_as_text(tmp_path):
    stored(tmp_path / "a|`", 10, device=HOSTILE)
    stored(tmp_path / "b", 20, operator=HOSTILE)
    markdown = modelprofile("compare", "a|`", "b", "--markdown", cwd=tmp_path).stdout
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close", "code_inline"}
    assert {HOSTILE, "a|`"} <= {token.content for token in inline if token.type == "code_inline"}
    assert not any("@someone" in token.content or "://" in token.content for token in inline if token.type == "text")
    assert markdown.startswith("**B is worse in throughput (-50.0%)") and "<details>" in markdown


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    for day, (name, p50) in enumerate({"d": 10, "c": 10.3, "<b>": 10.6, "a": 13}.items()):
        stored(folder / name, p50, day=day)
    return folder


def test_many_runs_show_their_trend_and_stay_ranked(nights):
    ranking = json.loads(modelprofile("compare", nights, "--json").stdout)
    trend = [(run["name"], run["figures"][1].get("verdict")) for run in ranking["trend"]["runs"]]
    assert trend == [("d", None), ("c", "WithinNoise"), ("<b>", "WithinNoise"), ("a", "Worse")]
    assert ranking["rankedBy"] == "throughput" and ranking["runs"][0]["name"] == "d"
    crept = modelprofile("compare", "c", "<b>", "d", cwd=nights).stdout
    assert "The last of 3 runs is worse in throughput (-5.7%), p50 (+6.0%)" in crept
    assert "**13 ms (+23%)**" in modelprofile("compare", nights, "--markdown").stdout


@pytest.mark.parametrize("target", ["a/report.html", "a/traces/rank0.json"])
def test_the_page_replaces_no_result(nights, target):
    before = (nights / target).read_bytes()
    assert "would replace" in modelprofile("compare", "--html", target, "c", "d", cwd=nights, expect=2).stderr
    assert (nights / target).read_bytes() == before
