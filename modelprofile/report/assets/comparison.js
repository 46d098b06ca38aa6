const { text, pair, trend } = JSON.parse(document.getElementById("data").textContent);
const VERDICT_COLOURS = { Better: "#2f9e62", Worse: "#cf3b3b" };
const ROWS_OF_CHANGES = 15;

function table({ headings, rows, kind }) {
  const align = (column) => (column ? "" : "text");
  const cell = ({ text, verdict }, column) =>
    el("td", { class: `${align(column)} ${verdict ?? ""}`, title: column ? "" : text }, el("span", {}, text));
  const shown = kind === "Changes" ? rows.slice(0, ROWS_OF_CHANGES) : rows;
  return el("div", { class: `scroll compared ${kind}` }, el("table", {},
    el("thead", {}, el("tr", {}, headings.map((heading, column) => el("th", { class: align(column) }, heading)))),
    el("tbody", {}, shown.map((row) => el("tr", {}, row.map(cell))))));
}

function categoryChart() {
  const traces = pair.categories.toSorted((a, b) => b.beforeUs - a.beforeUs).map(({ name, beforeUs, afterUs }) => ({
    type: "bar", orientation: "h", name, marker: { color: COLOURS[name] },
    y: ["A", "B"], x: [beforeUs / 1000, afterUs / 1000], hovertemplate: "%{x:.4~r} ms",
  }));
  return chart(170, traces, {
    barmode: "stack", hovermode: "y unified", showlegend: true, xaxis: axis("ms"), yaxis: axis("", { autorange: "reversed" }),
  });
}

function trendChart({ name, title, unit }) {
  const figures = trend.runs.map((run) => run.figures.find((each) => each.name === name) ?? {});
  const trace = {
    mode: "lines+markers", x: figures.map((_, index) => index + 1), y: figures.map((each) => each.after ?? null),
    text: trend.runs.map((run) => `${label(run.name)}<br>${run.createdAt.slice(0, 16).replace("T", " ")} UTC`),
    hovertemplate: `%{y:,.4~r} ${unit}<br>%{text}<extra></extra>`, line: { color: "#2b6cb0", width: 1.5 },
    marker: {
      color: figures.map((each) => VERDICT_COLOURS[each.verdict] ?? "#2b6cb0"),
      size: figures.map((each) => (each.verdict in VERDICT_COLOURS ? 11 : 6)),
    },
  };
  const xaxis = axis("run, the oldest first", { dtick: Math.ceil(figures.length / 10), zeroline: false });
  return section(title, "", chart(230, [trace], { showlegend: false, xaxis, yaxis: axis(unit, { rangemode: "tozero" }) }));
}

const ofKind = (kind) => text.tables.filter((each) => each.kind === kind);
const changes = ofKind("Changes");
document.title = "Comparison · ModelProfile";
document.querySelector("main").replaceChildren(el("div", {},
  el("h1", {}, "Comparison"),
  Object.entries(text.names).map(([letter, name]) => el("p", { class: "note" }, el("b", {}, `${letter}: `), name)),
  el("section", { class: `verdict ${{ Better: "healthy", Worse: "failed" }[text.verdict] ?? "neutral"}` },
    el("h2", {}, text.headline), text.caveats.map((caveat) => el("p", {}, caveat)), ofKind("Figures").map(table)),
  trend && el("div", { class: "trends" }, trend.charts.map(trendChart)),
  ofKind("Runs").map((each) => section(each.title, "", table(each))),
  changes.length && section(changes[0].title,
    "The largest changes first. One is called better or worse when it is larger than the noise of a whole traced step.",
    categoryChart(), ...changes.map(table))));
