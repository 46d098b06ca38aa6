function tuningChart(tuning) {
  const timed = tuning.candidates.filter((candidate) => candidate.speedup !== undefined);
  const kindOf = (candidate) => candidate.name === tuning.best?.name ? "Best"
    : candidate === tuning.candidates[0] ? "Original" : candidate.outputsMatch ? "Same outputs" : "Changes the outputs";
  const markers = {
    Original: { color: "#1c2430", size: 11, symbol: "square" }, Best: { color: "#2f9e62", size: 16, symbol: "star" },
    "Same outputs": { color: "#2b6cb0", size: 9 }, "Changes the outputs": { color: "#d64545", size: 9, symbol: "x" },
  };
  const traces = Object.entries(markers).map(([name, marker]) => {
    const own = timed.filter((candidate) => kindOf(candidate) === name);
    return {
      name, marker, mode: "markers", x: own.map((each) => each.latencyP50Ms), y: own.map((each) => each.throughput),
      text: own.map((each) => label(each.name)), hovertemplate: "%{text}<br>%{x:.4~r} ms, %{y:,.0f} a second<extra></extra>",
    };
  });
  return chart(320, traces, {
    xaxis: axis("p50 latency, ms", { rangemode: "tozero" }), yaxis: axis("samples a second", { rangemode: "tozero" }),
  });
}

function tuningSection(tuning) {
  const times = (value) => `${value.toFixed(2)}×`;
  const columns = {
    name: ["Setting"], speedup: ["Speedup", times], speedupInterval: ["95% interval", (ends) => ends.map(times).join(" to ")],
    latencyP50Ms: ["p50", (ms) => duration(ms * 1000)], throughput: ["Samples/s", figure], peakMemoryMiB: ["MiB", figure],
    outputError: ["Error", (error) => error.toExponential(1)], costPerMillion: ["Cost/million", figure], verdict: ["Verdict"],
  };
  const improved = tuning.best?.code && tuning.best.name !== tuning.candidates[0].name;
  return section("Tuning",
    `For ${tuning.goal.toLowerCase()}, timed in turns with the original. Outputs match up to an error of ${tuning.tolerance}.`,
    improved && el("p", {}, "Given your model and a list of example inputs, call run instead of the model:"),
    improved && el("pre", {}, tuning.best.code),
    tuningChart(tuning),
    sortableTable(tuning.candidates, columns),
    tuning.notTried.length && el("p", {}, el("b", {}, "Not tried: "), tuning.notTried.join("; ")));
}
