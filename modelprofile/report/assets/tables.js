const ROWS_AT_FIRST = 15;
const COLUMNS = {
  name: ["Name"], shapes: ["Inputs"], calls: ["Calls", figure],
  selfGpuUs: ["Self GPU", duration], gpuUs: ["GPU", duration], selfCpuUs: ["Self CPU", duration],
  totalGpuUs: ["Total GPU", duration], totalCpuUs: ["Total CPU", duration], tflops: ["TFLOP/s", figure],
  gbPerSecond: ["GB/s", figure], bound: ["Bound", String], roofShare: ["Of roof", percent],
  tensorCores: ["Tensor Cores", (used) => (used ? "yes" : "no")],
};
const COLLECTIVE_COLUMNS = {
  name: ["Collective"], bytes: ["MB", (bytes) => figure(bytes / 1e6)], groupSize: ["Ranks", figure], calls: ["Calls", figure],
  timeUs: ["Time", duration], waitUs: ["Waiting", duration], transferUs: ["Transfer", duration],
  busGbPerSecond: ["Bus GB/s", figure],
};
const IDLE_COLUMNS = {
  cause: ["Cause"], durationUs: ["Length", duration], startUs: ["At", duration], step: ["Step", String],
  host: ["The host was in"], function: ["Function"], after: ["After"],
};
const TABLES = {
  operators: ["Operators", COLUMNS], operatorsByShape: ["By shape", COLUMNS], modules: ["By module", COLUMNS],
  sourceLines: ["By source", COLUMNS], kernels: ["Kernels", COLUMNS], collectives: ["Collectives", COLLECTIVE_COLUMNS],
  idleStretches: ["Idle stretches", IDLE_COLUMNS],
};

// `columns` maps a row's key to its heading and, for a figure, its format. `onChoose` makes names buttons.
function sortableTable(rows, columns, query = "", onChoose = null) {
  const keys = Object.keys(columns).filter((key) => rows.some((row) => row[key] !== undefined));
  const isText = (key) => !columns[key][1];
  const matching = rows.filter((row) => keys.some((key) => isText(key) && row[key]?.toLowerCase().includes(query)));
  const node = el("div", { class: "scroll" });
  let sortedBy, direction, shown = ROWS_AT_FIRST;

  function sortBy(key) {
    direction = sortedBy === key ? -direction : isText(key) ? 1 : -1;
    sortedBy = key;
    matching.sort((a, b) =>
      direction * (isText(key) || key === "bound" ? (a[key] ?? "").localeCompare(b[key] ?? "") : (a[key] ?? -1) - (b[key] ?? -1)));
    draw();
  }
  const heading = (key) => el(
    "th",
    { class: isText(key) ? "text" : "", "aria-sort": key !== sortedBy ? "none" : direction > 0 ? "ascending" : "descending" },
    el("button", { onclick: () => sortBy(key) }, columns[key][0]));
  const text = (row, key) => el("span", {}, row[key], key === "name" && row.label && el("i", {}, " (label)"));
  const cell = (row, key) => isText(key)
    ? el("td", { class: "text", title: row[key] ?? "" },
      onChoose && key === "name" ? el("button", { class: "link", onclick: () => onChoose(row) }, text(row, key)) : text(row, key))
    : el("td", {}, row[key] !== undefined && columns[key][1](row[key]));
  function draw() {
    const body = matching.slice(0, shown).map((row) => el("tr", {}, keys.map((key) => cell(row, key))));
    const more = el("button", { onclick: () => { shown *= 8; draw(); } }, `Show more of ${figure(matching.length)}`);
    node.replaceChildren(
      el("table", {}, el("thead", {}, el("tr", {}, keys.map(heading))), el("tbody", {}, body)),
      el("p", { class: "note" }, matching.length > shown && more, !matching.length && "Nothing matches."));
  }
  draw();
  return node;
}

function operatorDetails(worker, operator) {
  const shapes = worker.operatorsByShape.filter((row) => row.name === operator.name).map(({ name, ...row }) => row);
  const portions = Object.entries({ kernels: "Kernel", modules: "Module", sources: "Source" })
    .filter(([key]) => operator[key])
    .map(([key, heading]) => sortableTable(operator[key], { name: [heading], timeUs: ["Time", duration] }));
  const work = operator.bytes && `${figure(operator.flops / 1e9)} GFLOP and ${figure(operator.bytes / 1e6)} MB.`;
  return el("div", { class: "details" }, el("h2", {}, operator.name), work && el("p", { class: "note" }, work),
    shapes.length && sortableTable(shapes, COLUMNS), portions,
    !shapes.length && !portions.length && el("p", { class: "note" }, "The report has no more on it."));
}

function costTables(worker) {
  const available = Object.keys(TABLES).filter((key) => worker[key].length);
  const body = el("div", {});
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: () => show() });
  const tabs = available.map((key) => el("button", { role: "tab", onclick: () => show(key) }, TABLES[key][0]));
  let current = available[0];
  function show(key = current) {
    current = key;
    tabs.forEach((tab, index) => tab.setAttribute("aria-selected", available[index] === key));
    const details = el("div", {});
    const choose = (operator) => {
      details.replaceChildren(operatorDetails(worker, operator));
      details.scrollIntoView({ block: "nearest" });
    };
    const columns = TABLES[key]?.[1] ?? COLUMNS;
    body.replaceChildren(sortableTable(worker[key] ?? [], columns, search.value.toLowerCase(), key === "operators" && choose), details);
  }
  show();
  return [el("div", { class: "controls", role: "tablist" }, tabs, search), body];
}
