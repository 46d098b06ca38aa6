const { report, view } = JSON.parse(document.getElementById("data").textContent);

function verdict() {
  const entry = (title, ...content) => el("div", { class: "finding" }, el("h2", {}, title), ...content);
  const entries = report.findings.map((finding) => entry(
    [
      finding.id,
      finding.stepShare !== undefined && el("span", { class: "badge cost" }, `could save ${percent(finding.stepShare)} of the time`),
      el("span", { class: "badge" }, `${finding.confidence} confidence`),
    ],
    el("p", {}, finding.evidence),
    el("p", {}, el("b", {}, "Fix: "), finding.fix)));
  if (!entries.length && !report.failure && view.diagnosis) {
    entries.push(entry(view.verdict, el("p", {}, view.diagnosis)));
  }
  if (view.tuning) entries.unshift(entry("Tuning", el("p", {}, view.tuning)));
  entries.push(...report.notes.map((note) => entry("Note", el("p", {}, note))));
  const budget = report.failure ? undefined : report.budget, isOver = budget && !budget.passed;
  if (budget) entries[isOver ? "unshift" : "push"](entry(budget.reason, el("p", {}, budget.message)));
  if (report.failure) entries.unshift(entry(report.failure.reason, el("p", {}, report.failure.message)));
  const hasFailed = report.failure || (isOver && budget.reason !== "BaselinePending");
  return el("section", { class: `verdict ${hasFailed ? "failed" : view.healthy && !isOver ? "healthy" : ""}` },
    entries, view.seen && el("p", { class: "note" }, view.seen));
}

const tile = (name, value, note) =>
  el("div", { class: "tile" }, el("span", { class: "note" }, name), el("b", {}, value), el("span", { class: "note" }, note));

function benchmarkTiles(benchmark) {
  const { p50, p99 } = benchmark.latencyMs;
  const tail = p99 === undefined ? `of ${benchmark.calls}` : `p99 ${duration(p99 * 1000)}`;
  const memory = benchmark.peakMemoryMiB, overhead = benchmark.profilerOverhead;
  return el("div", { class: "tiles" },
    tile("Latency p50", duration(p50 * 1000), `${tail}${benchmark.stable ? "" : ", not steady"}`),
    benchmark.throughput !== undefined &&
      tile("Samples a second", figure(benchmark.throughput), view.batchSize),
    benchmark.costPerMillion !== undefined && tile("A million samples", figure(benchmark.costPerMillion), "at the given price"),
    benchmark.training && ["forward", "backward", "optimizer"].map((phase) =>
      tile(phase[0].toUpperCase() + phase.slice(1), duration(benchmark.training[`${phase}Ms`] * 1000), "timed apart")),
    benchmark.generation && tile("First token", duration(benchmark.generation.timeToFirstTokenMs * 1000),
      `${figure(benchmark.generation.tokensPerSecond)} tokens a second`),
    benchmark.firstCallMs !== undefined &&
      tile("First call", duration(benchmark.firstCallMs * 1000), `then ${figure(benchmark.warmupCalls)} to warm up`),
    memory !== undefined && tile("Peak memory", `${figure(memory)} MiB`, report.environment?.gpus ? "tensors" : "process"),
    overhead !== undefined && tile("Tracing overhead", overhead < 0 ? "within noise" : percent(overhead), "not in these figures"));
}

function workerSections(worker, rooflineLines, peak) {
  const steps = worker.steps.length, roofline = worker.roofline;
  return [
    el("div", { class: "tiles" },
      tile(steps ? "Traced step" : "Trace", duration(worker.elapsedUs / stepCount(worker)), steps && `mean of ${steps}`),
      worker.phases.map((phase) => tile(`${phase.name} step`, duration(phase.elapsedUs / phase.steps), `mean of ${phase.steps}`)),
      roofline?.floorUs !== undefined &&
        tile("Floor", duration(roofline.floorUs / stepCount(worker)), `${percent(roofline.modelledShare)} modelled`),
      roofline?.flopsUtilisation !== undefined && tile("FLOPs utilisation", percent(roofline.flopsUtilisation), "MFU"),
      !worker.kernelsMissing &&
        worker.devices.map((device) => tile(`GPU ${device.id} busy`, percent(device.busyShare), "while traced")),
      worker.tensorCoreShare !== undefined && tile("Tensor Cores", percent(worker.tensorCoreShare), "of kernel time")),
    section("Where the time goes",
      worker.devices.length && "Data loader, host work, launch gaps and synchronisation are time in which the GPU was idle.",
      stepChart(worker, view.parts)),
    rooflineSection(worker, rooflineLines),
    worker.timeline.length && section("Timeline",
      "Darker is busier; dotted lines start steps. For single events, open a file from traces/ in Perfetto.",
      timelineChart(worker)),
    section("Operators and kernels",
      `Sums over ${steps > 1 ? `all ${steps} traced steps` : steps ? "the traced step" : "the trace"}. ` +
        (worker.outsideStepsUs ? `Another ${duration(worker.outsideStepsUs)} of work belongs to no step. ` : "") +
        "Choose an operator for its kernels, shapes, modules and source.",
      ...costTables(worker)),
    worker.memory.length && section("Memory", "Allocated tensors. On the CPU, only those made while tracing.",
      memoryChart(worker), peak && peakTables(peak)),
  ].filter(Boolean);
}

function workers() {
  const detail = el("div", {});
  const show = (index) => {
    detail.querySelectorAll(".chart").forEach((node) => Plotly.purge(node));
    detail.replaceChildren(...workerSections(report.workers[index], view.rooflines[index], view.peaks[index]));
  };
  show(0);
  if (report.workers.length === 1 && !view.ranks) return [detail];
  const choice = el("select", { onchange: () => show(choice.selectedIndex) },
    report.workers.map((worker) => el("option", {}, `${worker.rank}: ${worker.name}${worker.shownAs ? ` (${worker.shownAs})` : ""}`)));
  return [ranksSection(report.workers, view.ranks, view.parts, choice), detail];
}

document.title = `${report.name} · ModelProfile`;
const facts = [view.device, report.environment && `torch ${report.environment.torchVersion}`, report.environment?.workload,
  report.createdAt.slice(0, 10), view.stepSource];
document.querySelector("main").replaceChildren(el("div", {},
  el("h1", {}, report.name),
  el("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
  verdict(),
  report.benchmark && benchmarkTiles(report.benchmark),
  view.run && runSection(report.watch.steps, view.run),
  report.watch?.flames.length && flameSection(report.watch.flames),
  report.tuning?.candidates.length && tuningSection(report.tuning),
  report.workers.length && workers(),
  report.environment?.gpus && hardwareSection(report.hardware?.gpus ?? [])));
