// What NVML saw of each GPU.

const gpuName = (gpu) => `node ${gpu.node} GPU ${gpu.index}`;

function samplesChart(gpus, field, title) {
  const since = (gpu, sample) => sample.time - gpu.samples[0].time;
  const series = gpus.map((gpu, index) => ({
    name: gpuName(gpu), colour: PALETTE[index % PALETTE.length], line: true,
    points: gpu.samples.map((sample) => ({ sample, x: since(gpu, sample), y: sample[field] })),
    tip: ({ sample, x, y }) => [gpuName(gpu), `${title}: ${figure(y)}`, `after ${seconds(x)}`,
      sample.step !== undefined && `${sample.phase.toLowerCase()} step ${sample.step}`],
  }));
  const timed = gpus[0].samples.filter((sample) => sample.phase === "Benchmark").map((sample) => since(gpus[0], sample));
  return plot({ height: 180, x: { title: "seconds" }, y: { title, zero: true }, series, band: timed.length && [timed[0], timed.at(-1)] });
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
      smClockMhz: ["Clock, MHz", figure], peakMemoryMiB: ["Peak memory", mebibytes], throttledShare: ["Throttled", percent], held: ["Throttled by"],
    }),
    processes.length && sortableTable(processes, {
      name: ["Process"], owner: ["Owner"], smPercent: ["Compute busy", share], memoryPercent: ["Memory busy", share],
      encoderPercent: ["Encoder", share], decoderPercent: ["Decoder", share], memoryMiB: ["Memory held", mebibytes],
    }),
    Object.entries(charts).map(([field, title]) => samplesChart(gpus, field, title)));
}
