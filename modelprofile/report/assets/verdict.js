// The top of the page: what was found, and the benchmark's figures.

const entry = (title, ...content) => el("div", { class: "finding" }, el("h2", {}, title), content);

const findingEntry = (finding) => entry(
  [
    finding.id,
    finding.stepShare !== undefined && el("span", { class: "badge cost" }, `could save ${percent(finding.stepShare)} of the time`),
    el("span", { class: "badge" }, `${finding.confidence} confidence`),
  ],
  el("p", {}, finding.evidence),
  el("p", {}, el("b", {}, "Fix: "), finding.fix));

const failureEntry = ({ reason, message }) => entry(["The run failed", el("span", { class: "badge" }, reason)], el("p", {}, message),
  report.logEnd && [note("The end of workload.log:"), el("pre", { class: "log", tabindex: 0 }, report.logEnd)]);

function verdictSection() {
  const entries = report.findings.map(findingEntry);
  if (!entries.length && !report.failure && view.diagnosis) entries.push(entry(view.verdict, el("p", {}, view.diagnosis)));
  if (view.tuning) entries.unshift(entry("Tuning", el("p", {}, view.tuning)));
  entries.push(...report.notes.map((text) => entry("Note", el("p", {}, text))));
  const budget = report.failure ? undefined : report.budget, isOver = budget && !budget.passed;
  if (budget) entries[isOver ? "unshift" : "push"](entry(budget.reason, el("p", {}, budget.message)));
  if (report.failure) entries.unshift(failureEntry(report.failure));
  const hasFailed = report.failure || (isOver && budget.reason !== "BaselinePending");
  return el("section", { class: `verdict ${hasFailed ? "failed" : view.healthy && !isOver ? "healthy" : ""}` },
    entries, view.seen && note(view.seen));
}

const tile = (name, value, remark) =>
  el("div", { class: "tile" }, el("span", { class: "note" }, name), el("b", {}, value), el("span", { class: "note" }, remark));

function benchmarkTiles(benchmark) {
  const tail = view.p99 ? `p99 ${milliseconds(view.p99)}` : `median of ${benchmark.calls} calls`;
  const memory = benchmark.peakMemoryMiB, overhead = benchmark.profilerOverhead;
  return el("div", { class: "tiles" },
    tile("Latency p50", milliseconds(benchmark.latencyMs.p50), `${tail}${benchmark.stable ? "" : ", not steady"}`),
    benchmark.throughput !== undefined && tile("Samples a second", figure(benchmark.throughput), view.batchSize),
    benchmark.costPerMillion !== undefined &&
      tile("Cost of a million samples", figure(benchmark.costPerMillion), "in the currency of your price for an hour"),
    benchmark.training && ["Forward", "Backward", "Optimizer"].map((phase) =>
      tile(phase, milliseconds(benchmark.training[`${phase.toLowerCase()}Ms`]), "timed on its own")),
    benchmark.generation && tile("First token", milliseconds(benchmark.generation.timeToFirstTokenMs),
      `${figure(benchmark.generation.tokensPerSecond)} tokens a second`),
    benchmark.firstCallMs !== undefined &&
      tile("First call", milliseconds(benchmark.firstCallMs), `then ${figure(benchmark.warmupCalls)} to warm up`),
    memory !== undefined && tile("Peak memory", mebibytes(memory), report.environment?.gpus ? "of tensors on the GPU" : "of the process"),
    overhead !== undefined && tile("Tracing overhead", overhead < 0 ? "within noise" : percent(overhead), "not in these figures"));
}
