const ROWS_AT_FIRST = 15;
const COLUMNS = {
  name: ["Name"], shapes: ["Inputs"], calls: ["Calls", figure],
  selfGpuUs: ["Self GPU", duration], gpuUs: ["GPU", duration], selfCpuUs: ["Self CPU", duration],
  totalGpuUs: ["Total GPU", duration], totalCpuUs: ["Total CPU", duration], tflops: ["TFLOP/s", figure],
  tensorCores: ["Tensor Cores", (used) => (used ? "yes" : "no")],
};
const TABLES = {
  operators: "Operators", operatorsByShape: "By shape", modules: "By module", sourceLines: "By source",
  kernels: "Kernels",
};

// `columns` maps a row's key to its heading and, for a figure, its format.
function sortableTable(rows, columns, query = "") {
  const keys = Object.keys(columns).filter((key) => rows.some((row) => row[key] !== undefined));
  const isText = (key) => !columns[key][1];
  const matching = rows.filter((row) => keys.some((key) => isText(key) && row[key]?.toLowerCase().includes(query)));
  const node = el("div", { class: "scroll" });
  let sortedBy, direction, shown = ROWS_AT_FIRST;

  function sortBy(key) {
    direction = sortedBy === key ? -direction : isText(key) ? 1 : -1;
    sortedBy = key;
    matching.sort((a, b) =>
      direction * (isText(key) ? (a[key] ?? "").localeCompare(b[key] ?? "") : (a[key] ?? -1) - (b[key] ?? -1)));
    draw();
  }
  const heading = (key) => el(
    "th",
    { class: isText(key) ? "text" : "", "aria-sort": key !== sortedBy ? "none" : direction > 0 ? "ascending" : "descending" },
    el("button", { onclick: () => sortBy(key) }, columns[key][0]));
  const cell = (row, key) => isText(key)
    ? el("td", { class: "text", title: row[key] ?? "" }, el("span", {}, row[key]))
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

function costTables(worker) {
  const available = Object.keys(TABLES).filter((key) => worker[key].length);
  const body = el("div", {});
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: () => show() });
  const tabs = available.map((key) => el("button", { role: "tab", onclick: () => show(key) }, TABLES[key]));
  let current = available[0];
  function show(key = current) {
    current = key;
    tabs.forEach((tab, index) => tab.setAttribute("aria-selected", available[index] === key));
    body.replaceChildren(sortableTable(worker[key] ?? [], COLUMNS, search.value.toLowerCase()));
  }
  show();
  return [el("div", { class: "controls", role: "tablist" }, tabs, search), body];
}
