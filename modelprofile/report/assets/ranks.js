// A job's ranks side by side, and the choice of one.

function spreadChart(ranks) {
  const series = Object.entries(ranks.times).map(([name, times]) => ({
    name, colour: COLOURS[name] ?? "var(--ink)", dots: true, points: times.map((us, index) => ({ x: ranks.numbers[index], y: us / 1000 })),
    tip: ({ x, y }) => [`rank ${x}`, `${name}: ${milliseconds(y)}`],
  }));
  const marks = view.workers.filter((each) => each.fault).map((each) => each.rank);
  return plot({ height: 300, x: { title: "rank", whole: true }, y: { title: "ms a step", zero: true }, series, marks });
}

function ranksSection(workers, choice, show) {
  const hint = "The rank that the others wait for has the least communication time.";
  const chooser = el("div", { class: "controls" }, el("label", {}, "Details below are for rank ", choice));
  if (!view.ranks) {
    return section("Ranks", `Each bar is a rank's mean step. ${hint}`, stackedBars(view.workers.map((each, index) => ({
      name: each.label, atFault: each.fault, onChoose: () => show(each.key),
      parts: namedParts(workers[index].breakdown, stepCount(workers[index])),
    }))), chooser);
  }
  return section(`${figure(view.ranks.numbers.length)} ranks`, `${hint} Every rank's figures are in ranks.csv.`,
    spreadChart(view.ranks),
    sortableTable(view.ranks.spreads, {
      name: ["Time a step"], least: ["Least", duration], least_rank: ["On rank", String], median: ["Median", duration],
      p90: ["90th percentile", duration], most: ["Most", duration], most_rank: ["On rank", String],
    }),
    chooser);
}

function workersSections(workers) {
  const indexOf = (key) => view.workers.findIndex((each) => each.key === key);
  const sections = (key) => workerSections(workers[indexOf(key)], view.workers[indexOf(key)]);
  const first = indexOf(chosen("rank")) >= 0 ? chosen("rank") : view.firstWorker;
  const detail = el("div", {}, sections(first));
  if (workers.length === 1 && !view.ranks) return detail;
  const choice = dropdown("Rank", view.workers.map((each) => [each.key, each.label]), first, show);
  function show(key) {
    choose({ rank: key });
    choice.value = key;
    detail.replaceChildren(sections(key));
  }
  return [ranksSection(workers, choice, show), detail];
}
