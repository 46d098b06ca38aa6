// The page of `compare --html`.

const { text, pair, trend } = JSON.parse(document.getElementById("data").textContent);
const VERDICT_COLOURS = { Better: "var(--green)", Worse: "var(--red)" };
const ROWS_OF_CHANGES = 15;

function table({ headings, rows, kind }) {
  const align = (column) => (column ? "" : "text");
  const cell = ({ text, verdict }, column) => el("td", { class: `${align(column)} ${verdict ?? ""}` }, expandable(text));
  const shown = kind === "Changes" ? rows.slice(0, ROWS_OF_CHANGES) : rows;
  return el("div", { class: `scroll compared ${kind}` }, el("table", {},
    el("thead", {}, el("tr", {}, headings.map((heading, column) => el("th", { class: align(column) }, heading)))),
    el("tbody", {}, shown.map((row) => el("tr", {}, row.map(cell))))));
}

function categoryChart() {
  const parts = (key) => Object.fromEntries(pair.categories.map((each) => [each.name, each[key]]));
  return stackedBars([{ name: "A", parts: parts("beforeUs") }, { name: "B", parts: parts("afterUs") }]);
}

function trendChart({ name, title, unit }) {
  const points = trend.runs.map((run, index) => {
    const { after, verdict } = run.figures.find((each) => each.name === name) ?? {};
    return { run, x: index + 1, y: after, colour: VERDICT_COLOURS[verdict], radius: verdict in VERDICT_COLOURS ? 6 : 3 };
  });
  const tip = ({ run, y }) => [`${figure(y)} ${unit}`, run.name, `${run.createdAt.slice(0, 16).replace("T", " ")} UTC`];
  return section(title, "", plot({
    height: 210, x: { title: "run, the oldest first", whole: true }, y: { title: unit, zero: true },
    series: [{ points, tip, colour: "var(--blue)", line: true, dots: true }],
  }));
}

const ofKind = (kind) => text.tables.filter((each) => each.kind === kind);
const changes = ofKind("Changes");
document.title = "Comparison · ModelProfile";
document.querySelector("main").replaceChildren(el("div", {},
  el("h1", {}, "Comparison"),
  Object.entries(text.names).map(([letter, name]) => note(el("b", {}, `${letter}: `), name)),
  el("section", { class: `verdict ${{ Better: "healthy", Worse: "failed" }[text.verdict] ?? "neutral"}` },
    el("h2", {}, text.headline), text.caveats.map((caveat) => el("p", {}, caveat)), ofKind("Figures").map(table)),
  trend && el("div", { class: "trends" }, trend.charts.map(trendChart)),
  ofKind("Runs").map((each) => section(each.title, "", table(each))),
  changes.length && section(changes[0].title,
    "The largest changes first. One is called better or worse when it is larger than the noise of a whole traced step.",
    pair?.categories.length && categoryChart(), changes.map(table))));
