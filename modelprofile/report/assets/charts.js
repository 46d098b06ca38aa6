const COLOURS = {
  Compute: "#2b6cb0", Copies: "#2aa6a0", Communication: "#805ad5", Overlap: "#90b8e8", "Data loader": "#d64545",
  "Host work": "#8a94a3", "Launch gaps": "#e8a33d", Synchronisation: "#d96fa8", "Host operators": "#8a94a3",
  Compiling: "#7a9a3a",
};

// Plotly reads a subset of HTML in labels.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (title, more) => ({ title: { text: title }, automargin: true, ticklabelstandoff: 5, gridcolor: "#edf0f4", ...more });

function chart(height, traces, layout) {
  const node = el("div", { class: "chart", style: `height:${height}px` });
  const shared = {
    height,
    margin: { l: 50, r: 10, t: 30, b: 40 },
    font: { family: "system-ui, sans-serif", color: "#1c2430" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
  };
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]] };
  // Drawn once it is in the page and has a width.
  queueMicrotask(() => Plotly.newPlot(node, traces, { ...shared, ...layout }, config));
  return node;
}

function stackedParts(parts, rows, names, direction) {
  const [along, across] = direction === "h" ? ["y", "x"] : ["x", "y"];
  return Object.entries(parts)
    .filter(([key]) => rows.some((row) => row[key]))
    .map(([key, name]) => ({
      type: "bar", name, orientation: direction, marker: { color: COLOURS[name] },
      [along]: names, [across]: rows.map((row) => (row[key] ?? 0) / 1000), hovertemplate: `%{${across}:.4~r} ms`,
    }));
}

function stepChart(worker, parts) {
  const steps = worker.steps.length ? worker.steps : [{ step: "whole trace", breakdown: worker.breakdown }];
  const traces = stackedParts(parts, steps.map((step) => step.breakdown), steps.map((_, index) => index), "h");
  const few = steps.length <= 8;
  const every = Math.ceil(steps.length / 15);
  const ticks = {
    tickvals: steps.map((_, index) => index).filter((index) => index % every === 0),
    ticktext: steps.map((step) => `${step.step} ${step.phase?.toLowerCase() ?? ""}`).filter((_, index) => index % every === 0),
  };
  return chart(few ? 110 + 30 * steps.length : 400, traces, {
    barmode: "stack", hovermode: "y unified", showlegend: true, bargap: few ? 0.25 : 0.05,
    xaxis: axis("ms"), yaxis: axis(worker.steps.length ? "step" : "", { autorange: "reversed", ...ticks }),
  });
}

function rankChart(workers, parts) {
  const means = workers.map((worker) =>
    Object.fromEntries(Object.entries(worker.breakdown).map(([key, time]) => [key, time / stepCount(worker)])));
  const names = workers.map((worker) => label(`${worker.rank}: ${worker.name}`));
  return chart(Math.min(700, 110 + 28 * workers.length), stackedParts(parts, means, names, "h"), {
    barmode: "stack", hovermode: "y unified", showlegend: true,
    xaxis: axis("ms a step"), yaxis: axis("", { type: "category", autorange: "reversed" }),
  });
}

const stepLines = (worker) => worker.steps.length > 100 ? [] : worker.steps.map((step) => ({
  type: "line", x0: step.startUs / 1000, x1: step.startUs / 1000, yref: "paper", y0: 0, y1: 1,
  line: { color: "#1c2430", width: 1, dash: "dot" },
}));

function timelineChart(worker) {
  const traces = worker.timeline.map((lane, row) => {
    const dx = worker.tracedUs / 1000 / lane.busyShare.length;
    return {
      type: "heatmap", name: lane.name, z: [lane.busyShare], x0: dx / 2, dx, y: [row - 0.4, row + 0.4],
      zmin: 0, zmax: 1, colorscale: [[0, "#f5f7fa"], [1, COLOURS[lane.name]]], showscale: false,
      hovertemplate: "%{z:.0%} at %{x:.4~r} ms",
    };
  });
  const rows = { tickvals: traces.map((_, row) => row), ticktext: traces.map((trace) => trace.name) };
  return chart(90 + 36 * traces.length, traces, {
    shapes: stepLines(worker), xaxis: axis("ms", { showgrid: false, zeroline: false }),
    yaxis: axis("", { autorange: "reversed", fixedrange: true, showgrid: false, zeroline: false, ticks: "", ...rows }),
  });
}

function memoryChart(worker) {
  const traces = worker.memory.map((memory) => ({
    name: `${memory.device}, peak ${figure(memory.peakAllocatedBytes / 2 ** 20)} MiB`,
    x: memory.timesUs.map((us) => us / 1000), y: memory.allocatedBytes.map((bytes) => bytes / 2 ** 20),
    mode: "lines", line: { shape: "hv", width: 1.5 }, hovertemplate: "%{y:,.1f} MiB",
  }));
  return chart(260, traces, {
    shapes: stepLines(worker), showlegend: true, xaxis: axis("ms"), yaxis: axis("MiB", { rangemode: "tozero" }),
  });
}
