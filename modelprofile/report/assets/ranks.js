function spreadChart(ranks) {
  const traces = Object.entries(ranks.times).map(([name, times]) => ({
    name, mode: "markers", x: ranks.numbers, y: times.map((us) => us / 1000),
    marker: { color: COLOURS[name] ?? "#1c2430", size: 4 }, hovertemplate: "rank %{x}: %{y:.4~r} ms",
  }));
  return chart(320, traces, { showlegend: true, xaxis: axis("rank"), yaxis: axis("ms a step", { rangemode: "tozero" }) });
}

function ranksSection(workers, ranks, parts, choice) {
  const hint = "The rank that the others wait for has the least communication time.";
  const chooser = el("label", {}, "Details below are for rank ", choice);
  if (!ranks) return section("Ranks", hint, rankChart(workers, parts), chooser);
  const rank = (number) => `${number}`;
  return section(`${figure(ranks.numbers.length)} ranks`, `${hint} Every rank's figures are in ranks.csv.`,
    spreadChart(ranks),
    sortableTable(ranks.spreads, {
      name: ["A step's"], least: ["Least", duration], least_rank: ["On rank", rank], median: ["Median", duration],
      p90: ["90th percentile", duration], most: ["Most", duration], most_rank: ["On rank", rank],
    }),
    chooser);
}
