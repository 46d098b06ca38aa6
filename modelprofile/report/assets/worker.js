// All that the page shows of one rank.

const stepCount = (worker) => worker.steps.length || 1;
const stepName = (step) => `step ${step.step}${step.phase ? ` (${step.phase.toLowerCase()})` : ""}`;
const namedParts = (breakdown, steps = 1) =>
  Object.fromEntries(Object.entries(view.parts).map(([key, name]) => [name, (breakdown[key] ?? 0) / steps]));

function workerTiles(worker) {
  const steps = worker.steps.length, roofline = worker.roofline;
  return el("div", { class: "tiles" },
    tile(steps ? "Traced step" : "Trace", duration(worker.elapsedUs / stepCount(worker)), steps && `mean of ${steps}`),
    worker.phases.map((phase) => tile(`${phase.name} step`, duration(phase.elapsedUs / phase.steps), `mean of ${phase.steps}`)),
    roofline?.floorUs !== undefined && tile("At the hardware's limit", duration(roofline.floorUs / stepCount(worker)),
      `for ${percent(roofline.modelledShare)} of the compute time`),
    roofline?.flopsUtilisation !== undefined && tile("FLOPs utilisation", percent(roofline.flopsUtilisation), "of the device's peak (MFU)"),
    !worker.kernelsMissing && worker.devices.map((device) => tile(`GPU ${device.id} busy`, percent(device.busyShare), "while traced")),
    worker.tensorCoreShare !== undefined && tile("Tensor Cores", percent(worker.tensorCoreShare), "of kernel time"));
}

function stepsSection(worker, timeline) {
  const steps = worker.steps.map((step) => ({
    name: stepName(step), parts: namedParts(step.breakdown), onChoose: timeline && (() => timeline.show(step.startUs, step.elapsedUs, 0)),
  }));
  const mean = { name: steps.length ? "mean" : "whole trace", parts: namedParts(worker.breakdown, stepCount(worker)) };
  return section("Where the time goes", [
    worker.devices.length && "Data loader, host work, launch gaps and synchronisation are time in which the GPU was idle. ",
    timeline && steps.length && "Choose a step to see it in the timeline.",
  ], stackedBars(steps.length === 1 ? steps : [mean, ...steps]));
}

function workerSections(worker, { roofline, peak }) {
  const operators = operatorsSection(worker, (start, length) => timeline.show(start, length));
  const timeline = worker.timeline.length || worker.tracks.length ? timelineSection(worker, operators.open) : null;
  return el("div", {}, workerTiles(worker), stepsSection(worker, timeline), timeline, operators,
    rooflineSection(worker, roofline), worker.memory.length && memorySection(worker, peak));
}
