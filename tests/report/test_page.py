import html
import random
import re

import pytest
from playwright.sync_api import expect

from modelprofile.api.hardware import Gpu, GpuSample, Hardware, ProcessUse
from modelprofile.api.report import Report
from modelprofile.report.page import render_page
from tests.commands import ROOT, WORKLOADS, only_run, run
from tests.reports import report_of
from tests.trace_builder import ALL_REDUCE, H100, TENSOR_GEMM, rank_of, steps_of, training_step

MARKUP = "</script><img src=x onerror=document.title='run'><a href='https://example.invalid'>/*script*/</a>"


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")

    def step(trace):
        training_step(trace)
        trace.compute(10, MARKUP, MARKUP)

    return report_of(
        steps_of(training_step, rank=0, world_size=2).save(folder / "first.json"),
        steps_of(step, rank=1, world_size=2).save(folder / "<a href='x'>second.json"),
    )


@pytest.fixture
def stored():
    """As the first release wrote it, with tuning."""
    return Report.model_validate_json((ROOT / "tests/fixtures/format-1/report.json").read_bytes())


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def names(page):
    return section(page, "Operators and kernels").locator("tbody tr td:first-child").all_inner_texts()


def point_at(page, element):
    element.scroll_into_view_if_needed()
    # Scrolling hides the tip, and is reported only with the next frame.
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box = element.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.get_by_role("tooltip")


def drawn(within, text):
    return within.locator("svg text").filter(has_text=re.compile(f"^{re.escape(text)}$"))


def test_the_verdict_comes_first_and_every_chart_is_drawn_offline(page, show, two_ranks):
    assert show(two_ranks).stat().st_size < 150_000
    expect(page.locator("section").first).to_contain_text("InputBound")
    expect(page.locator("section").first).to_contain_text("Fix: Make each sample")
    for title in ("Timeline", "The hardware's limit", "Memory"):
        expect(section(page, title).get_by_role("img")).to_be_visible()
    widths = [
        part.bounding_box()["width"] for part in section(page, "Ranks").locator(".parts").first.locator("*").all()
    ]
    assert [round(width / widths[1]) for width in widths[:4]] == [8, 1, 2, 5]
    assert page.blocked == []


def test_tables_keep_their_sort_search_and_tab(page, show, two_ranks):
    show(two_ranks)
    assert names(page)[0] == "aten::mm"
    heading = page.get_by_role("button", name="Self CPU")
    heading.press("Enter")
    expect(heading).to_be_focused()
    assert names(page)[0].startswith("enumerate(DataLoader)")
    page.get_by_label("Search").fill("CLAMP")
    assert names(page) == ["aten::clamp_min"]
    page.get_by_role("tab", name="Kernels").click()
    expect(page.get_by_text("Nothing matches.")).to_be_visible()

    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="GPU", exact=True).dblclick()
    page.get_by_label("Search").fill("KERNEL")
    page.get_by_label("Rank", exact=True).select_option("1")
    for _ in range(2):
        expect(page.get_by_role("tab", selected=True)).to_have_text("Kernels")
        expect(page.locator("th[aria-sort=ascending]")).to_have_text("GPU")
        assert set(names(page)) == {"elementwise_kernel", ALL_REDUCE}
        page.reload()


def test_names_stay_text(page, show, two_ranks):
    show(two_ranks)
    page.get_by_label("Rank", exact=True).select_option("1")
    page.get_by_role("button", name=MARKUP[:60]).click()
    expect(page.locator(".details h3")).to_have_text(MARKUP)
    expect(section(page, "Ranks").locator(".bar").last).to_contain_text("<a href='x'>second")
    assert page.locator("main img, main a").count() == 0 and page.title() != "run"


def test_an_operator_leads_to_its_shapes_and_kernels_and_back(page, show, two_ranks):
    show(two_ranks)
    page.get_by_role("button", name="aten::mm").click()
    page.reload()
    expect(page.locator(".details")).to_contain_text("Half[1000, 2000], Half[2000, 3000]")
    expect(page.locator(".details")).to_contain_text(TENSOR_GEMM)
    page.get_by_role("tab", name="Kernels").click()
    page.get_by_role("button", name=TENSOR_GEMM).click()
    expect(page.locator(".details td")).to_have_text(["aten::mm", "24 ms"])
    for tab, first in (("Collectives", "all_reduce"), ("Idle stretches", "Data loader")):
        page.get_by_role("tab", name=tab).click()
        assert names(page)[0] == first


def test_the_timeline_names_what_ran_in_a_step(page, show, tmp_path):
    trace = steps_of(training_step, count=40)
    for event in trace.events:
        event["name"] = re.sub(r"(?<=Step#)\d+", lambda number: str(int(number[0]) + 99), event["name"])
    show(report_of(trace.save(tmp_path / "trace.json")))
    bar = section(page, "Where the time goes").locator(".bar", has_text="step 107")
    expect(point_at(page, bar.locator(".parts"))).to_contain_text("step 107\nCompute: 8 ms")

    timeline = section(page, "Timeline")
    expect(drawn(timeline, TENSOR_GEMM)).to_have_count(0)
    bar.get_by_role("button").click()
    page.reload()
    expect(page.get_by_label("Step", exact=True).locator(":checked")).to_have_text("step 107")
    expect(timeline.locator("tbody tr").first.locator("td")).to_contain_text([TENSOR_GEMM, "GPU 0", "6 ms"])
    expect(point_at(page, drawn(timeline, "Data loader").last)).to_contain_text("Idle: Data loader\n5 ms")
    expect(point_at(page, drawn(timeline, "aten::item"))).to_contain_text("in step 107")
    expect(point_at(page, drawn(timeline, TENSOR_GEMM))).to_contain_text(f"{TENSOR_GEMM}\n6 ms\nlaunched by aten::mm")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".details h3")).to_have_text(TENSOR_GEMM)

    point_at(page, drawn(timeline, TENSOR_GEMM))
    box = drawn(timeline, TENSOR_GEMM).bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 5, box["y"])
    page.mouse.up()
    expect(drawn(timeline, "elementwise_kernel")).to_have_count(0)
    expect(drawn(timeline, TENSOR_GEMM)).to_have_count(1)
    page.get_by_role("tab", name="Idle stretches").click()
    section(page, "Operators and kernels").get_by_role("button", name="Data loader").first.click()
    expect(timeline.locator(".name", has_text="enumerate(DataLoader)")).to_be_in_viewport()


def test_the_page_stays_small_whatever_the_trace(page, show, tmp_path):
    randomly = random.Random(0)

    def step(trace):
        trace.compute(900, kernel="longest")
        for _ in range(500):
            trace.compute(randomly.uniform(1, 9), kernel=randomly.randbytes(200).hex())

    report = report_of(steps_of(step, count=20).save(tmp_path / "trace.json.gz"))
    assert show(report).stat().st_size < 1_500_000
    page.get_by_label("Step", exact=True).select_option("19")
    expect(drawn(section(page, "Timeline"), "longest")).to_have_count(1)
    expect(section(page, "Timeline")).to_contain_text("small events left out")
    expect(page.get_by_text("are whole in report.json")).to_be_visible()


def test_a_large_job_opens_on_the_rank_at_fault_and_back_keeps_the_choice(page, show, tmp_path):
    show(report_of(*(rank_of(rank, 20, 7).save(tmp_path / f"r{rank}.json") for rank in range(20))))
    choice, product = page.get_by_label("Rank", exact=True), page.locator("tr", has_text="aten::mm")
    assert choice.locator("option").all_inner_texts() == ["0: r0 (typical)", "7: r7 (at fault: Straggler)"]
    expect(choice).to_have_value("7")
    expect(product).to_contain_text("28 ms")
    spread = section(page, "20 ranks")
    expect(spread.locator("tr", has_text="Communication").locator("td").nth(2)).to_have_text("7")
    expect(spread.locator("circle")).to_have_count(3 * 20)

    choice.select_option("0")
    page.mouse.wheel(0, 5000)
    page.wait_for_function("() => history.state?.scrollY > 500")
    page.goto((tmp_path / "r0.json").as_uri())
    page.go_back()
    expect(choice).to_have_value("0")
    expect(product).to_contain_text("16 ms")
    expect(product).to_be_in_viewport()


def test_a_stored_report_shows_its_best_setting_with_code_to_copy(page, show, stored):
    stored.benchmark.cost_per_million = 1.71
    show(stored)
    expect(page.locator("tr.best td").first).to_have_text(f"{stored.tuning.best.name}best")
    expect(page.locator(".tile", has_text="1.71")).to_contain_text("Cost of a million samples")
    expect(page.get_by_text("is of the original, untuned model")).to_be_visible()
    for title in ("Tuning", "Timeline"):
        expect(section(page, title).get_by_role("img")).to_be_visible()
    assert names(page)[0] == stored.workers[0].operators[0].name

    page.get_by_role("button", name="Copy", exact=True).click()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("Control+V")
    assert page.locator("textarea").input_value().strip() == stored.tuning.best.code.strip()


def test_gpu_samples_are_drawn(page, show, stored):
    samples = [GpuSample(time=time, phase="Benchmark", step=time, utilisation_percent=90) for time in range(9)]
    gpu = Gpu(node=0, index=0, utilisation_percent=90, processes=[ProcessUse(pid=7, owner="Unknown")], samples=samples)
    stored.environment.gpus, stored.hardware = 1, Hardware(gpus=[gpu])
    show(stored)
    chart = section(page, "GPU samples").get_by_role("img")
    expect(point_at(page, chart)).to_contain_text("utilisation, %: 90\nafter 4 s")


def test_a_narrow_dark_page_cuts_nothing_off(page, show, two_ranks):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    show(two_ranks)
    page.get_by_role("button", name="aten::mm").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for each in page.locator(".badge, .details, .legend, select").all():
        assert each.bounding_box()["x"] + each.bounding_box()["width"] <= 390
    legend, bars = (section(page, "Ranks").locator(part).bounding_box() for part in (".legend", ".bars"))
    assert legend["y"] + legend["height"] <= bars["y"]
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_the_page_works_in_a_notebooks_frame(page, two_ranks):
    page.set_content(f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(render_page(two_ranks))}"></iframe>')
    frame = page.frame_locator("iframe")
    frame.get_by_role("tab", name="Kernels").click()
    expect(frame.get_by_role("button", name=TENSOR_GEMM)).to_be_visible()


def test_the_roofline_is_drawn_with_the_peaks_that_were_used(page, show, tmp_path):
    show(report_of(steps_of(training_step, device=H100).save(tmp_path / "trace.json")))
    limit = section(page, "The hardware's limit")
    expect(limit).to_contain_text("float16 989 TFLOP/s; 3,350 GB/s (data sheet)")
    expect(limit.locator("path.line")).to_have_count(1)
    expect(point_at(page, limit.locator("circle"))).to_contain_text("24 ms at 2 TFLOP/s")


def test_a_damaged_trace_is_not_called_healthy(page, show, tmp_path):
    content = steps_of(lambda trace: trace.compute(4000), count=40).text()
    for end, verdict in ((None, "Healthy"), (-900, "TraceDamaged")):
        (tmp_path / "trace.json").write_bytes(content[:end])
        show(report_of(tmp_path / "trace.json"))
        expect(page.locator(".verdict h2")).to_have_text([re.compile(verdict)])


def test_a_failed_run_says_so_and_shows_the_end_of_its_log(page, tmp_path):
    code = r"print('old\n' * 9000 + '10%\r\x1b[31m99% <b>done', flush=True); raise ValueError('no data')"
    run(tmp_path, expect=1, script={"command": ["python", "-c", code]})
    page.goto((only_run(tmp_path / "results") / "report.html").as_uri())
    expect(page.locator(".verdict.failed h2").first).to_contain_text("The run failed")
    log = page.locator(".log").inner_text()
    assert "old\n99% <b>done\n" in log and "ValueError: no data" in log and log.count("\n") < 40


def test_a_scripts_run_is_plotted_and_its_flame_graph_zooms(page, tmp_path):
    script = {"command": ["python", str(WORKLOADS / "faults.py"), "checkpoints"]}
    # Long enough for some samples to fall outside the checkpoints, which take most of the time.
    run(tmp_path, env={"OMP_NUM_THREADS": "1"}, script=script, benchmark={"durationSeconds": 6})
    page.goto((only_run(tmp_path / "results") / "report.html").as_uri())
    expect(page.locator("section").first).to_contain_text("cannot be ruled out")
    expect(page.locator("h1 + .note")).to_contain_text("· Script ·")
    whole_run = page.locator("section", has_text="The whole run")
    expect(whole_run).to_contain_text("Saving checkpoints in save_checkpoint")
    expect(whole_run.get_by_role("img")).to_have_count(2)
    expect(page.locator("section", has_text="At the peak on CPU")).to_contain_text("Gradients")
    bar = page.locator(".flame button", has_text="save_checkpoint")
    before = bar.bounding_box()["width"]
    bar.click()
    assert before < bar.bounding_box()["width"] == pytest.approx(page.locator(".flame").bounding_box()["width"], abs=1)
