import re

import pytest
from playwright.sync_api import expect

from modelprofile.api.hardware import Gpu, GpuSample, Hardware, ProcessUse
from modelprofile.api.report import Report
from modelprofile.report.page import render_page
from tests.commands import ROOT, WORKLOADS, modelprofile, only_run, run
from tests.reports import report_of
from tests.trace_builder import H100, TENSOR_GEMM, rank_of, steps_of, training_step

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


def open_page(page, report, folder):
    (folder / "report.html").write_text(render_page(report))
    page.goto((folder / "report.html").as_uri())


def names(page):
    return (
        page.locator("section", has_text="Operators and kernels").locator("tbody tr td:first-child").all_inner_texts()
    )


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
    open_page(page, report, tmp_path)
    expect(page.locator("pre")).to_have_text(report.tuning.best.code)
    for title in ("95% interval", "From NVML"):
        expect(page.locator("section", has_text=title).locator(".js-plotly-plot")).to_have_count(1)


def test_an_operator_leads_to_its_shapes_and_kernels(page, url):
    page.goto(url)
    page.get_by_role("button", name="aten::mm").click()
    expect(page.locator(".details")).to_contain_text("Half[1000, 2000], Half[2000, 3000]")
    expect(page.locator(".details")).to_contain_text(TENSOR_GEMM)
    for tab, first in (("Collectives", "all_reduce"), ("Idle stretches", "Data loader")):
        page.get_by_role("tab", name=tab).click()
        assert names(page)[0] == first


def test_the_roofline_is_drawn_with_the_peaks_that_were_used(page, tmp_path):
    report = report_of(steps_of(training_step, device=H100).save(tmp_path / "trace.json"))
    open_page(page, report, tmp_path)
    limit = page.locator("section", has_text="The hardware's limit")
    expect(limit).to_contain_text("float16 989 TFLOP/s; 3,350 GB/s (data sheet)")
    expect(limit.locator(".scatterlayer .js-line")).to_have_count(1)
    expect(limit.locator(".scatterlayer .point")).to_have_count(1)


def test_a_damaged_trace_is_not_called_healthy(page, tmp_path):
    content = steps_of(lambda trace: trace.compute(4000), count=40).text()
    for end, verdict in ((None, "Healthy"), (-900, "TraceDamaged")):
        (tmp_path / "trace.json").write_bytes(content[:end])
        open_page(page, report_of(tmp_path / "trace.json"), tmp_path)
        expect(page.locator(".verdict h2")).to_have_text([re.compile(verdict)])


def test_a_large_job_shows_its_spread_and_a_few_ranks(page, tmp_path):
    open_page(page, report_of(*(rank_of(rank, 20, 7).save(tmp_path / f"r{rank}.json") for rank in range(20))), tmp_path)
    assert page.locator("option").all_inner_texts() == ["0: r0 (typical)", "7: r7 (Straggler)"]
    spread = page.locator("section", has_text="20 ranks")
    expect(spread.locator("tr", has_text="Communication").locator("td").nth(2)).to_have_text("7")
    expect(spread.locator(".scatterlayer .trace").first.locator(".point")).to_have_count(20)


def test_a_scripts_run_is_plotted_and_its_flame_graph_zooms(page, tmp_path):
    script = {"command": ["python", str(WORKLOADS / "faults.py"), "checkpoints"]}
    run(tmp_path, script=script, benchmark={"durationSeconds": 2})
    page.goto((only_run(tmp_path / "results") / "report.html").as_uri())
    expect(page.locator("section").first).to_contain_text("cannot be ruled out")
    whole_run = page.locator("section", has_text="The whole run")
    expect(whole_run).to_contain_text("Saving checkpoints in save_checkpoint")
    expect(whole_run.locator(".js-plotly-plot")).to_have_count(2)
    expect(page.locator("section", has_text="At the peak on CPU")).to_contain_text("Gradients")
    bar = page.locator(".flame button", has_text="save_checkpoint")
    before = bar.bounding_box()["width"]
    bar.click()
    assert before < bar.bounding_box()["width"] == pytest.approx(page.locator(".flame").bounding_box()["width"], abs=1)
