from playwright.sync_api import expect

from modelprofile.api.report import BudgetResult
from tests.cli.test_compare import stored
from tests.commands import modelprofile
from tests.report.test_page import MARKUP


def test_two_runs_and_the_trend_of_three(page, tmp_path):
    for day, (name, p50) in enumerate({"a": 10, "b": 13, "<img src=x>": 8}.items()):
        stored(tmp_path / "runs" / name, p50, day=day, operator=MARKUP)
    modelprofile("compare", "runs/a", "runs/b", "--html", "pair.html", cwd=tmp_path)
    page.goto((tmp_path / "pair.html").as_uri())
    expect(page.locator(".verdict.failed h2")).to_contain_text("B is worse in throughput (-23.1%)")
    expect(page.locator(".Changes td.text").last).to_have_text(MARKUP)
    expect(page.locator(".parts span").first).to_be_attached()

    modelprofile("compare", "runs", "--html", "trend.html", cwd=tmp_path)
    page.goto((tmp_path / "trend.html").as_uri())
    expect(page.locator(".verdict.healthy h2")).to_contain_text("The last of 3 runs is better")
    expect(page.locator(".trends circle")).to_have_count(4 * 3)
    assert page.locator("main img").count() == 0 and page.blocked == []


def test_the_page_of_a_run_over_budget_is_red(page, show, tmp_path):
    report = stored(tmp_path, 10)
    report.findings = []
    for passed, reason, colour in ((True, "WithinBudget", "healthy"), (False, "BudgetExceeded", "failed")):
        report.budget = BudgetResult(passed=passed, reason=reason, message="The limit is 5.")
        show(report)
        expect(page.locator(f".verdict.{colour}")).to_contain_text(f"{reason}The limit is 5.")
