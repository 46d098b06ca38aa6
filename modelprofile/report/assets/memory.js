// One rank's tensors through the trace, and at their peak.

function memoryChart(worker) {
  const [size, unit] = memoryUnit(largest(worker.memory.map((memory) => memory.peakAllocatedBytes)));
  const series = worker.memory.map((memory, index) => ({
    name: `${memory.device}, peak ${memorySize(memory.peakAllocatedBytes)}`, colour: PALETTE[index % PALETTE.length], line: "stairs",
    points: memory.timesUs.map((us, at) => ({ x: us / 1000, y: memory.allocatedBytes[at] / size })),
    tip: ({ x, y }) => [`${memory.device}: ${memorySize(y * size)}`, `at ${milliseconds(x)}`],
  }));
  const marks = worker.steps.length > MOST_STEP_MARKS ? [] : worker.steps.map((step) => step.startUs / 1000);
  return plot({ height: 240, x: { title: "ms" }, y: { title: unit, zero: true }, series, marks });
}

function peakTables(peak) {
  const rows = peak.largest.map((each) => ({ ...each, operator: each.operator ?? "no operator", total: each.bytes * each.count }));
  return [
    shareTable(peak.parts, `At the peak on ${peak.device}`, memorySize),
    sortableTable(rows, { operator: ["Largest allocations"], bytes: ["Each", memorySize], count: ["Count", figure], total: ["Together", memorySize] }),
  ];
}

const memorySection = (worker, peak) => section("Memory",
  "Allocated tensors. On the CPU, only those made while tracing. Dotted lines start steps.", memoryChart(worker), peak && peakTables(peak));
