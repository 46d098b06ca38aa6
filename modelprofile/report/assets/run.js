// A script's whole run, beyond its traced steps.

function lineBySteps(series, name, values, colour, format) {
  const points = series.step.map((x, index) => ({ x, y: values[index] }));
  return { name, colour, line: true, points, tip: ({ x, y }) => [`step ${x}`, `${name}: ${format(y)}`] };
}

function stepTimeChart(series) {
  const line = (name, values, colour) => lineBySteps(series, name, values, colour, milliseconds);
  const isGrouped = series.medianMs.some((median, index) => median !== series.longestMs[index]);
  const lines = isGrouped
    ? [line("Longest step", series.longestMs, "var(--red)"), line("Median step", series.medianMs, "var(--blue)")]
    : [line("Step", series.medianMs, "var(--blue)")];
  const isWide = largest(series.longestMs) > 10 * smallest(series.medianMs);
  return plot({ height: 240, x: { title: "step", whole: true }, y: { title: "ms", log: isWide, zero: !isWide }, series: lines });
}

const runMemoryChart = (series) => plot({
  height: 200, x: { title: "step", whole: true }, y: { title: "MiB", zero: true },
  series: [
    lineBySteps(series, "Main memory", series.hostMiB, "var(--blue)", mebibytes),
    lineBySteps(series, "GPU tensors", series.gpuMiB, "var(--orange)", mebibytes),
  ],
});

function runSection(steps, view) {
  const stalls = steps.stalls.map((stall, index) => ({ ...stall, name: view.stalls[index] }));
  return section("The whole run", `Rank ${steps.rank}, without the traced steps. A stall's share is of whole rounds, after the start-up.`,
    shareTable(view.time, "Time", seconds),
    stalls.length && sortableTable(stalls, {
      name: ["Stall"], share: ["Share", percent], meanSeconds: ["Each", seconds],
      everySteps: ["Every (steps)", figure], count: ["Seen", figure],
    }),
    stepTimeChart(steps.series), runMemoryChart(steps.series));
}
