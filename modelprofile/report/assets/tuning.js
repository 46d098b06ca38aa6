// The settings that tuning tried, and the code of the best.

function tuningChart(tuning) {
  const kindOf = (candidate) => candidate.name === tuning.best?.name ? "Best"
    : candidate === tuning.candidates[0] ? "Original" : candidate.outputsMatch === false ? "Changes the outputs" : "Other settings";
  const colours = { "Other settings": "var(--blue)", "Changes the outputs": "var(--red)", Original: "var(--ink)", Best: "var(--green)" };
  const series = Object.entries(colours).map(([name, colour]) => ({
    name, colour, dots: true,
    points: tuning.candidates.filter((each) => each.speedup !== undefined && kindOf(each) === name)
      .map((each) => ({ setting: each.name, x: each.latencyP50Ms, y: each.throughput, radius: name === "Best" ? 9 : 5 })),
    tip: ({ setting, x, y }) => [setting, `${milliseconds(x)}, ${figure(y)} samples a second`],
  }));
  return plot({ height: 280, x: { title: "p50 latency, ms", zero: true }, y: { title: "samples a second", zero: true }, series });
}

function tunedCode({ usage, code }) {
  if (!usage) return [el("p", {}, "Given your model and a list of example inputs, call run instead of the model:"), copyable(code)];
  return [
    el("p", {}, "The results folder has the best setting as tuned/tuned.py:"), copyable(usage),
    el("details", {}, el("summary", {}, "Its code, to paste into your own"), copyable(code)),
  ];
}

function tuningSection(tuning) {
  const times = (value) => `${value.toFixed(2)}×`;
  const pair = tuning.goal === "Latency"
    ? { originalP50Ms: ["Original's p50", milliseconds], latencyP50Ms: ["p50", milliseconds] }
    : { originalThroughput: ["Original's samples/s", figure], throughput: ["Samples/s", figure] };
  const columns = {
    name: ["Setting"], speedup: ["Speedup", times], verdict: ["Verdict"],
    speedupInterval: ["95% interval", (ends) => ends.map(times).join(" to ")], ...pair,
    peakMemoryMiB: ["Memory", mebibytes], outputError: ["Output error", (error) => error.toFixed(4)],
    topClassAgreement: ["Same top class", percent], costPerMillion: ["Cost of a million", figure],
  };
  const isBest = (row) => row.name === tuning.best?.name;
  const winner = !isBest(tuning.candidates[0]) && tuning.best;
  const untried = [...(tuning.outOfTime ?? []).map((name) => `${name}, for lack of time`), ...tuning.notTried];
  return section("Tuning",
    `For ${tuning.goal.toLowerCase()}, timed in turns with the original. Outputs match up to an error of ${tuning.tolerance}.`,
    sortableTable(tuning.candidates, columns, {
      name: (row) => [row.name, isBest(row) && el("span", { class: "badge best" }, "best")], rowClass: (row) => isBest(row) && "best",
    }),
    untried.length && el("p", {}, el("b", {}, "Not tried: "), untried.join("; ")),
    winner?.code && tunedCode(winner), tuningChart(tuning));
}
