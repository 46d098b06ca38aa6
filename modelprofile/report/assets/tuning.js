function tuningChart(tuning) {
  const timed = tuning.candidates.filter((candidate) => candidate.speedup !== undefined);
  const kindOf = (candidate) => candidate.name === tuning.best?.name ? "Best"
    : candidate === tuning.candidates[0] ? "Original" : candidate.outputsMatch === false ? "Changes the outputs" : "Other settings";
  const markers = {
    Original: { color: "#1c2430", size: 11, symbol: "square" }, Best: { color: "#2f9e62", size: 16, symbol: "star" },
    "Other settings": { color: "#2b6cb0", size: 9 }, "Changes the outputs": { color: "#d64545", size: 9, symbol: "x" },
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
  const milliseconds = (ms) => duration(ms * 1000);
  const pair = tuning.goal === "Latency"
    ? { originalP50Ms: ["Original's p50", milliseconds], latencyP50Ms: ["p50", milliseconds] }
    : { originalThroughput: ["Original's samples/s", figure], throughput: ["Samples/s", figure] };
  const columns = {
    name: ["Setting"], ...pair, speedup: ["Speedup", times],
    speedupInterval: ["95% interval", (ends) => ends.map(times).join(" to ")], peakMemoryMiB: ["MiB", figure],
    outputError: ["Error", (error) => error.toFixed(4)], topClassAgreement: ["Same top class", percent],
    costPerMillion: ["Cost/million", figure], verdict: ["Verdict"],
  };
  const winner = tuning.best?.name !== tuning.candidates[0].name && tuning.best;
  const untried = [...(tuning.outOfTime ?? []).map((name) => `${name}, for lack of time`), ...tuning.notTried];
  return section("Tuning",
    `For ${tuning.goal.toLowerCase()}, timed in turns with the original. Outputs match up to an error of ${tuning.tolerance}.`,
    winner?.code && el("p", {}, winner.usage ? "The results folder has the best setting as tuned/tuned.py:"
      : "Given your model and a list of example inputs, call run instead of the model:"),
    winner?.code && el("pre", {}, winner.usage ?? winner.code),
    tuningChart(tuning),
    sortableTable(tuning.candidates, columns),
    untried.length && el("p", {}, el("b", {}, "Not tried: "), untried.join("; ")));
}
