const ORIGIN_COLOURS = { User: "#f2b36b", Library: "#a9c9ee", Torch: "#c9d1db", Python: "#e3e7ec" };
const placeName = (place) => `${place.function} (${place.file} line ${place.line})`;
const memorySize = (bytes) =>
  bytes >= 2 ** 30 ? `${figure(bytes / 2 ** 30)} GiB` : bytes >= 2 ** 20 ? `${figure(bytes / 2 ** 20)} MiB` : `${figure(bytes / 2 ** 10)} KiB`;

function shareTable(parts, heading, format) {
  const total = Object.values(parts).reduce((sum, value) => sum + value, 0);
  const rows = Object.entries(parts).map(([name, value]) => ({ name, value, share: value / total }));
  return sortableTable(rows, { name: ["Part"], value: [heading, format], share: ["Share", percent] });
}

function stepTimeChart(series) {
  const line = (name, y, color) => ({ name, x: series.step, y, mode: "lines", line: { color, width: 1.5 }, hovertemplate: "%{y:.4~r} ms" });
  const isGrouped = series.medianMs.some((median, index) => median !== series.longestMs[index]);
  const traces = isGrouped
    ? [line("Longest step", series.longestMs, "#d64545"), line("Median step", series.medianMs, "#2b6cb0")]
    : [line("Step", series.medianMs, "#2b6cb0")];
  const isWide = Math.max(...series.longestMs) > 10 * Math.min(...series.medianMs);
  return chart(260, traces, {
    hovermode: "x unified", showlegend: true, xaxis: axis("step"),
    yaxis: axis("ms", isWide ? { type: "log", dtick: 1 } : { rangemode: "tozero" }),
  });
}

function runMemoryChart(series) {
  const traces = [["Main memory", series.hostMiB], ["GPU tensors", series.gpuMiB]]
    .filter(([, values]) => values.some((value) => value !== null))
    .map(([name, y]) => ({ name, x: series.step, y, mode: "lines", connectgaps: true, hovertemplate: "%{y:,.0f} MiB" }));
  return traces.length && chart(220, traces, { showlegend: true, xaxis: axis("step"), yaxis: axis("MiB", { rangemode: "tozero" }) });
}

function runSection(steps, view) {
  const stalls = steps.stalls.map((stall, index) => ({ ...stall, name: view.stalls[index] }));
  return section("The whole run", `Rank ${steps.rank}, without the traced steps. A stall's share is of whole rounds, after the start-up.`,
    shareTable(view.time, "Time", (seconds) => duration(seconds * 1e6)),
    stalls.length && sortableTable(stalls, {
      name: ["Stall"], share: ["Share", percent], meanSeconds: ["Each", (seconds) => duration(seconds * 1e6)],
      everySteps: ["Every (steps)", figure], count: ["Seen", figure],
    }),
    stepTimeChart(steps.series), runMemoryChart(steps.series));
}

// Each node comes before those that it calls, so it starts where the last one of its depth ended, or where its caller did.
function placeNodes(flame) {
  const next = [0];
  return flame.nodes.map((node) => {
    const start = next[node.depth];
    next[node.depth] = start + node.seconds;
    next[node.depth + 1] = start;
    return { ...node, start };
  });
}

function flameGraph(flame) {
  const nodes = placeNodes(flame), graph = el("div", { class: "flame" });
  function zoomTo(focus) {
    const end = focus.start + focus.seconds;
    const bars = nodes.flatMap((node) => {
      const from = Math.max(node.start, focus.start), width = (Math.min(node.start + node.seconds, end) - from) / focus.seconds;
      if (width < 0.002) return [];
      const position = `left:${100 * (from - focus.start) / focus.seconds}%;width:${100 * width}%;top:${22 * node.depth}px`;
      const title = `${placeName(node.place)}: ${percent(node.seconds / flame.seconds)}`;
      const style = `${position};background:${ORIGIN_COLOURS[node.place.origin]}`;
      return [[node.depth, el("button", { style, title, onclick: () => zoomTo(node === focus ? whole : node) }, title)]];
    });
    graph.style.height = `${22 * (1 + Math.max(...bars.map(([depth]) => depth)))}px`;
    graph.replaceChildren(...bars.map(([, bar]) => bar));
  }
  const whole = { start: 0, seconds: flame.seconds };
  zoomTo(whole);
  return graph;
}

function flameSection(flames) {
  const body = el("div", { class: "flames" }, flameGraph(flames[0]));
  const choice = el("select", { "aria-label": "Process", onchange: () => body.replaceChildren(flameGraph(flames[choice.selectedIndex])) },
    flames.map((flame) => el("option", {}, flame.name)));
  return section("Flame graph",
    "Sampled Python stacks, with callers above. Orange is your own code. Choose a bar to zoom in, and again to zoom out.",
    flames.length > 1 && el("div", { class: "controls" }, choice), body);
}

function peakTables(peak) {
  const largest = peak.largest.map((each) => ({ ...each, operator: each.operator ?? "no operator", total: each.bytes * each.count }));
  return [
    shareTable(peak.parts, `At the peak on ${peak.device}`, memorySize),
    sortableTable(largest, { operator: ["Largest allocations"], bytes: ["Each", memorySize], count: ["Count", figure], total: ["Together", memorySize] }),
  ];
}
