// Operators against the most that the device can do.

const BOUND_COLOURS = { Compute: "var(--blue)", Memory: "var(--orange)", Latency: "#8a94a3" };
const MOST_POINTS = 60;

// One line for each distinct peak: it rises with the memory's bandwidth, and then stays flat.
function roofs(peaks, left, right, perTflops) {
  const byRate = new Map();
  for (const [key, rate] of Object.entries(peaks ?? {}).filter(([key]) => key.endsWith("Tflops"))) {
    byRate.set(rate, [...(byRate.get(rate) ?? []), key.replace("Tflops", "")]);
  }
  const slope = (peaks?.memoryGbPerSecond ?? Infinity) / 1000;
  return [...byRate].map(([rate, precisions]) => {
    const points = [left, Math.max(left, rate / slope), Math.max(right, 4 * rate / slope)]
      .map((x) => ({ x, y: Math.min(rate, slope * x) * perTflops }));
    points[2].label = `${precisions.join(", ")}: ${figure(rate * perTflops)}`;
    return { points, line: true, colour: "var(--soft)" };
  });
}

function rooflineChart(worker) {
  const rows = worker.operatorsByShape.filter((row) => row.flops && row.bytes && row.modelledUs)
    .sort((a, b) => b.modelledUs - a.modelledUs).slice(0, MOST_POINTS);
  if (!rows.length) return null;
  const [unit, perTflops] = worker.devices.length ? ["TFLOP/s", 1] : ["GFLOP/s", 1000];
  const intensity = (row) => row.flops / row.bytes, tflops = (row) => row.flops / row.modelledUs / 1e6;
  const dots = [...Object.keys(BOUND_COLOURS), undefined].map((bound) => ({
    name: bound ? `Limited by ${bound.toLowerCase()}` : "Peaks not known", colour: BOUND_COLOURS[bound] ?? "var(--soft)", dots: true,
    points: rows.filter((row) => row.bound === bound).map((row) =>
      ({ row, x: intensity(row), y: tflops(row) * perTflops, radius: 3 + 11 * Math.sqrt(row.modelledUs / rows[0].modelledUs) })),
    tip: ({ row }) => [row.name, shorten(row.shapes), `${duration(row.modelledUs)} at ${quantity(tflops(row) * 1e12, "FLOP/s")}`],
  }));
  const lines = roofs(worker.roofline.peaks, smallest(rows.map(intensity)) / 2, largest(rows.map(intensity)) * 4, perTflops);
  return plot({ height: 400, x: { title: "FLOPs for each byte", log: true }, y: { title: unit, log: true }, series: [...lines, ...dots] });
}

function rooflineSection(worker, lines) {
  const chart = worker.roofline && rooflineChart(worker);
  return section("The hardware's limit",
    chart && "Each dot is an operator with one shape, sized by its time. The lines are the most that the device can do.",
    Object.entries(lines).map(([name, text]) => el("p", {}, el("b", {}, `${name}: `), text)), chart);
}
