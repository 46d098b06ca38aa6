// One rank's tables of operators, kernels and the like, and what opens beneath their rows.

const COST_COLUMNS = {
  name: ["Name"], shapes: ["Inputs"], calls: ["Calls", figure],
  selfGpuUs: ["Self GPU", duration], gpuUs: ["GPU", duration], selfCpuUs: ["Self CPU", duration],
  totalGpuUs: ["Total GPU", duration], totalCpuUs: ["Total CPU", duration],
  tflops: ["Arithmetic", (tflops) => quantity(tflops * 1e12, "FLOP/s")], gbPerSecond: ["Memory traffic", bandwidth],
  bound: ["Limited by", String], roofShare: ["Of the limit", percent], tensorCores: ["Tensor Cores", (used) => (used ? "yes" : "no")],
};
const COLLECTIVE_COLUMNS = {
  name: ["Collective"], bytes: ["Size", memorySize], groupSize: ["Ranks", figure], calls: ["Calls", figure],
  timeUs: ["Time", duration], waitUs: ["Waiting", duration], transferUs: ["Transfer", duration],
  busGbPerSecond: ["Bus bandwidth", bandwidth],
};
const IDLE_COLUMNS = {
  cause: ["Cause"], durationUs: ["Length", duration], startUs: ["At", duration], step: ["Step", String],
  host: ["The host was in"], function: ["Function"], after: ["After"],
};
const PORTIONS = { kernels: "Kernel", modules: "Module", sources: "Source" };
const TABLES = {
  operators: { title: "Operators", details: operatorDetails },
  operatorsByShape: { title: "By shape", details: operatorDetails },
  modules: { title: "By module", details: (worker, row) => ownerDetails(worker, row, "modules") },
  sourceLines: { title: "By source", details: (worker, row) => ownerDetails(worker, row, "sources") },
  kernels: { title: "Kernels", details: (worker, row) => ownerDetails(worker, row, "kernels") },
  collectives: { title: "Collectives", columns: COLLECTIVE_COLUMNS },
  idleStretches: { title: "Idle stretches", columns: IDLE_COLUMNS },
};

function operatorDetails(worker, { name }) {
  const operator = worker.operators.find((row) => row.name === name) ?? {};
  const shapes = worker.operatorsByShape.filter((row) => row.name === name).map((row) => ({ ...row, name: undefined }));
  const portions = Object.entries(PORTIONS).filter(([key]) => operator[key])
    .map(([key, heading]) => sortableTable(operator[key], { name: [heading], timeUs: ["Time", duration] }));
  return el("div", { class: "details" }, el("h3", {}, name),
    operator.bytes && note(`All its calls compute ${quantity(operator.flops, "FLOP")} and move at least ${memorySize(operator.bytes)}.`),
    portions, shapes.length && sortableTable(shapes, COST_COLUMNS),
    !worker.operatorsByShape.length && note("For its shapes, trace with profiler.recordShapes."),
    !worker.sourceLines.length && note("For its modules and source, trace with profiler.withStack."),
    !shapes.length && !portions.length && note("The report has no more on it."));
}

// The operators whose time went to a kernel, a module or a place in the source.
function ownerDetails(worker, { name }, portions) {
  const owners = worker.operators.flatMap((operator) =>
    (operator[portions] ?? []).filter((each) => each.name === name).map(({ timeUs }) => ({ name: operator.name, timeUs })));
  return el("div", { class: "details" }, el("h3", {}, name), owners.length
    ? sortableTable(owners.sort((a, b) => b.timeUs - a.timeUs), { name: ["Among the costliest operators"], timeUs: ["Time", duration] })
    : note("It is no large part of any of the costliest operators."));
}

// `showTime` zooms the timeline. The section's `open` shows one row of one table.
function operatorsSection(worker, showTime) {
  const available = Object.keys(TABLES).filter((key) => worker[key].length);
  const body = el("div", { role: "tabpanel" });
  const change = (changes) => { choose(changes); draw(); };
  const tabs = available.map((key) => el("button", { role: "tab", onclick: () => change({ table: key }) }, TABLES[key].title));
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search", autocomplete: "off" });
  search.oninput = () => change({ search: search.value });

  function draw() {
    const key = available.includes(chosen("table")) ? chosen("table") : available[0];
    const { columns = COST_COLUMNS, details } = TABLES[key] ?? {};
    tabs.forEach((tab, index) => (tab.ariaSelected = available[index] === key));
    search.value = chosen("search") ?? "";
    const query = search.value.trim().toLowerCase(), texts = Object.keys(columns).filter((column) => !columns[column][1]);
    const rows = (worker[key] ?? []).filter((row) => texts.some((column) => row[column]?.toLowerCase().includes(query)));
    body.replaceChildren(!rows.length ? note("Nothing matches.") : sortableTable(rows, columns, {
      sort: chosen("sort"), onSort: (sort) => choose({ sort }),
      opened: chosen("open"), onOpen: (open) => choose({ open }), details: details && ((row) => details(worker, row)),
      name: key === "idleStretches" && ((row) => link(row.cause, () => showTime(row.startUs, row.durationUs))),
    }));
  }
  draw();

  const steps = worker.steps.length;
  const node = section("Operators and kernels", [
    `Sums over ${steps > 1 ? `all ${steps} traced steps` : steps ? "the traced step" : "the trace"}. `,
    worker.outsideStepsUs && `Another ${duration(worker.outsideStepsUs)} of work belongs to no step. `,
    "Self time leaves out the operators that one calls. Choose an operator for its kernels, shapes, modules and source. ",
    worker.mostRows && `Tables end after ${worker.mostRows} rows here, and are whole in report.json.`,
  ], el("div", { class: "controls" }, el("div", { role: "tablist" }, tabs), search), body);
  node.open = (table, name) => {
    if (!worker[table].some((row) => row.name === name)) return;
    change({ table, open: name, search: "" });
    const opener = body.querySelector("[aria-expanded=true]");
    opener.scrollIntoView({ block: "center" });
    opener.focus();
  };
  return node;
}
