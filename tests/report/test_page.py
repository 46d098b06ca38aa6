import pytest
from playwright.sync_api import expect

from modelprofile.api.hardware import Gpu, GpuSample, Hardware, ProcessUse
from modelprofile.api.report import Report
from modelprofile.report.page import render_page
from tests.commands import ROOT, modelprofile, only_run
from tests.trace_builder import steps_of, training_step

MARKUP = "</script><img src=x onerror=document.title='run'><a href='https://example.invalid'>/*script*/</a>"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")

    def step(trace):
        training_step(trace)
        trace.compute(10, MARKUP, MARKUP)

    steps_of(training_step, rank=0, world_size=2).save(folder / "in" / "first.json")
    steps_of(step, rank=1, world_size=2).save(folder / "in" / "<a href='x'>second.json")
    modelprofile("analyze", folder / "in", "--output", folder / "out")
    return (only_run(folder / "out") / "report.html").as_uri()


def names(page):
    return page.locator("tbody tr td:first-child").all_inner_texts()


def test_the_verdict_comes_first_and_every_chart_is_drawn_offline(page, url):
    page.goto(url)
    expect(page.locator("section").first).to_contain_text("InputBound")
    expect(page.locator("section").first).to_contain_text("Fix: Make each sample")
    expect(page.locator(".chart.js-plotly-plot")).to_have_count(5)
    expect(page.locator(".chart .barlayer .point").first).to_be_attached()
    assert page.blocked == []


def test_tables_sort_and_search(page, url):
    page.goto(url)
    assert names(page)[0] == "aten::mm"
    page.get_by_role("button", name="Self CPU").click()
    assert names(page)[0].startswith("enumerate(DataLoader)")
    page.get_by_label("Search").fill("CLAMP")
    assert names(page) == ["aten::clamp_min"]
    page.get_by_role("tab", name="Kernels").click()
    expect(page.get_by_text("Nothing matches.")).to_be_visible()


def test_names_stay_text(page, url):
    page.goto(url)
    page.get_by_role("combobox").select_option(index=1)
    assert MARKUP in names(page)
    expect(page.locator(".ytick", has_text="<a href='x'>second")).to_have_count(1)
    assert page.locator("main img, main svg a").count() == 0 and page.title() != "run"


def test_tuning_and_gpu_samples_are_drawn(page, tmp_path):
    report = Report.model_validate_json((ROOT / "tests/fixtures/format-1/report.json").read_bytes())
    samples = [GpuSample(time=time, phase="Benchmark", step=time, utilisation_percent=90) for time in range(9)]
    gpu = Gpu(node=0, index=0, utilisation_percent=90, processes=[ProcessUse(pid=7, owner="Unknown")], samples=samples)
    report.environment.gpus, report.hardware = 1, Hardware(gpus=[gpu])
    (tmp_path / "report.html").write_text(render_page(report))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("pre")).to_have_text(report.tuning.best.code)
    for title in ("95% interval", "From NVML"):
        expect(page.locator("section", has_text=title).locator(".js-plotly-plot")).to_have_count(1)
