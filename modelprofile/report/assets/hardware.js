const gpuName = (gpu) => `node ${gpu.node} GPU ${gpu.index}`;

function samplesChart(gpus, field, title) {
  const traces = gpus.map((gpu) => ({
    name: gpuName(gpu), mode: "lines", x: gpu.samples.map((sample) => sample.time - gpu.samples[0].time),
    y: gpu.samples.map((sample) => sample[field] ?? null),
    text: gpu.samples.map((sample) => sample.step === undefined ? "" : `${sample.phase.toLowerCase()} step ${sample.step}`),
  }));
  const timed = traces[0].x.filter((_, index) => gpus[0].samples[index].phase === "Benchmark");
  const band = { type: "rect", x0: timed[0], x1: timed.at(-1), yref: "paper", y0: 0, y1: 1, layer: "below" };
  return chart(190, traces, {
    shapes: timed.length ? [{ ...band, fillcolor: "#e6eef8", line: { width: 0 } }] : [],
    xaxis: axis("s"), yaxis: axis(title, { rangemode: "tozero" }),
  });
}

function hardwareSection(gpus) {
  if (!gpus.length) return section("GPU samples", "Not available: NVML is missing here, or this is a MIG slice or not an NVIDIA GPU.");
  const share = (value) => percent(value / 100);
  const means = gpus.map((gpu) => ({ ...gpu, name: gpuName(gpu), held: gpu.throttleReasons.join(", ") || undefined }));
  const processes = gpus.flatMap((gpu) => gpu.processes.map((use) => ({ ...use, name: `${use.pid} on ${gpuName(gpu)}` })));
  const charts = { utilisationPercent: "utilisation, %", memoryMiB: "memory, MiB", powerWatts: "power, W", smClockMhz: "clock, MHz" };
  return section("GPU samples",
    "From NVML; the means and the shaded band are the untraced benchmark. An empty cell was not available.",
    sortableTable(means, {
      name: ["GPU"], utilisationPercent: ["Utilisation", share], powerWatts: ["Watts", figure], energyJoules: ["Joules", figure],
      smClockMhz: ["MHz", figure], peakMemoryMiB: ["Peak MiB", figure], throttledShare: ["Throttled", percent], held: ["By"],
    }),
    processes.length && sortableTable(processes, {
      name: ["Process"], owner: ["Owner"], smPercent: ["SM", share], memoryPercent: ["Memory", share],
      encoderPercent: ["Encoder", share], decoderPercent: ["Decoder", share], memoryMiB: ["MiB", figure],
    }),
    ...Object.entries(charts)
      .filter(([field]) => gpus[0].samples.some((sample) => sample[field] !== undefined))
      .map(([field, title]) => samplesChart(gpus, field, title)));
}
