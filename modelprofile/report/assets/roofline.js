const BOUND_COLOURS = { Compute: "#2b6cb0", Memory: "#dd8a1c", Latency: "#8a94a3", "Peaks not known": "#5b6675" };
const MOST_POINTS = 60;

// One line for each distinct peak: it rises with the memory's bandwidth, and then stays flat.
function roofs(peaks, left, right) {
  const byRate = new Map();
  for (const [key, rate] of Object.entries(peaks ?? {}).filter(([key]) => key.endsWith("Tflops"))) {
    byRate.set(rate, [...(byRate.get(rate) ?? []), key.replace("Tflops", "")]);
  }
  const slope = (peaks?.memoryGbPerSecond ?? Infinity) / 1000;
  return [...byRate].map(([rate, precisions]) => {
    const x = [left, Math.max(left, rate / slope), Math.max(right, 4 * rate / slope)];
    return {
      mode: "lines+text", x, y: x.map((intensity) => Math.min(rate, slope * intensity)), showlegend: false,
      text: ["", "", `${precisions.join(", ")}: ${figure(rate)}`], textposition: "top left", textfont: { size: 11 },
      line: { color: "#5b6675", width: 1 }, hoverinfo: "skip",
    };
  });
}

function rooflineChart(worker) {
  const rows = worker.operatorsByShape.filter((row) => row.flops && row.bytes)
    .sort((a, b) => b.modelledUs - a.modelledUs).slice(0, MOST_POINTS);
  if (!rows.length) return null;
  const intensity = (row) => row.flops / row.bytes;
  const points = Object.entries(BOUND_COLOURS).map(([name, color]) => {
    const own = rows.filter((row) => (row.bound ?? "Peaks not known") === name);
    return {
      name, mode: "markers", x: own.map(intensity), y: own.map((row) => row.flops / row.modelledUs / 1e6),
      marker: { color, opacity: 0.75, size: own.map((row) => 6 + 22 * Math.sqrt(row.modelledUs / rows[0].modelledUs)) },
      text: own.map((row) => `${label(row.name)}<br>${label(row.shapes.slice(0, 90))}<br>${duration(row.modelledUs)}`),
      hovertemplate: "%{text}, %{y:.3~r} TFLOP/s<extra></extra>",
    };
  });
  const lines = roofs(worker.roofline.peaks, Math.min(...rows.map(intensity)) / 2, Math.max(...rows.map(intensity)) * 4);
  return chart(420, [...lines, ...points], {
    showlegend: true, xaxis: axis("FLOPs for each byte", { type: "log", dtick: 1 }), yaxis: axis("TFLOP/s", { type: "log", dtick: 1 }),
  });
}

function rooflineSection(worker, lines) {
  const drawing = worker.roofline && rooflineChart(worker);
  return section("The hardware's limit",
    drawing && "Each dot is an operator with one shape, sized by its time. The lines are the most that the device can do.",
    Object.entries(lines).map(([name, text]) => el("p", {}, el("b", {}, `${name}: `), text)), drawing);
}
