// One rank's trace along time, to zoom into.

const HEADING_PIXELS = 20, AXIS_PIXELS = 36, LEAST_RANGE_US = 1, MOST_STEP_MARKS = 100, LONGEST_OF_A_TRACK = 3;

// Within a step of thousands of events, few are wide enough for their names.
function longestInView(tracks, range, show) {
  const rows = tracks.flatMap((track) => track.longest(range, LONGEST_OF_A_TRACK).map((event) => ({ ...event, track: track.name })));
  return sortableTable(rows, { name: ["Longest in view"], track: ["Where"], length: ["Length", duration], start: ["At", duration] },
    { name: (row) => link(shorten(row.name), () => show(row.start, row.length)) });
}

// `openRow` shows a name in a table. The section's `show` zooms to a stretch of time.
function timelineSection(worker, openRow) {
  const tracks = worker.tracks.map(namedTrack);
  const strips = [...worker.timeline.map((lane) => shadedLane(lane, worker.tracedUs, tracks)), ...tracks];
  let height = AXIS_PIXELS;
  for (const strip of strips) {
    strip.top = height + HEADING_PIXELS;
    height = strip.top + strip.rows * ROW_PIXELS;
  }
  const stepRange = (step) => [step.startUs, step.startUs + step.elapsedUs];
  const stepAt = (time) => worker.steps.find((step) => step.startUs <= time && time < stepRange(step)[1]);
  const end = Math.max(worker.tracedUs, LEAST_RANGE_US);
  function fit([from, to]) {
    const length = Math.min(Math.max(to - from, LEAST_RANGE_US), end), start = Math.max(0, Math.min(from, end - length));
    return Number.isFinite(start) ? [start, start + length] : [0, end];
  }
  let x, range = fit((chosen("time") ?? "").split("-").map(parseFloat));

  const chart = drawing(height, "Timeline", (width) => {
    x = scale({}, range, 0, width);
    const [size, unit] = timeUnit(range[1]), steps = worker.steps.filter((step) => stepRange(step)[1] > range[0] && step.startUs < range[1]);
    return [
      x.ticks(90).map((time) => [
        svg("line", { class: "grid", x1: x.pixel(time), x2: x.pixel(time), y2: height }),
        x.pixel(time) < width - 60 && svg("text", { x: x.pixel(time) + 3, y: 12 }, `${tickText(time / size)} ${unit}`)]),
      strips.map((strip) => [svg("text", { y: strip.top - 5 }, strip.heading), strip.draw(x, strip.top, range)]),
      steps.length <= MOST_STEP_MARKS && steps.map((step) => {
        const [left, right] = stepRange(step).map(x.pixel);
        return [svg("line", { class: "mark", x1: left, x2: left, y1: 18, y2: height }),
          right - Math.max(left, 0) > 60 && svg("text", { x: Math.max(left, 0) + 3, y: 30, "font-weight": 600 }, `step ${step.step}`)];
      }),
    ];
  });

  const stepChoice = dropdown("Step",
    [["", "Zoom to a step"], ...worker.steps.map((step, index) => [index, stepName(step)])], "",
    (index) => zoom(index ? stepRange(worker.steps[index]) : [0, end]));
  const longest = el("div", {});
  function describeRange() {
    longest.replaceChildren(tracks.length && range[1] - range[0] < end ? longestInView(tracks, range, show) : "");
    const index = worker.steps.findIndex((step) => stepRange(step).every((time, side) => Math.abs(time - range[side]) < 0.01));
    stepChoice.selectedIndex = index + 1;
  }
  function zoom(to) {
    range = fit(to);
    choose({ time: range[1] - range[0] < end && range.map((time) => time.toFixed(3)).join("-") });
    describeRange();
    chart.redraw();
  }
  // The new ends, as shares of what is shown.
  const move = (...shares) => zoom(shares.map((share) => range[0] + share * (range[1] - range[0])));
  const button = (text, name, onclick) => el("button", { "aria-label": name, title: name, onclick }, text);

  function at(left, top) {
    const strip = strips.find((each) => each.top <= top && top < each.top + each.rows * ROW_PIXELS);
    return strip?.at(x.value(left), Math.floor((top - strip.top) / ROW_PIXELS), x.value(2) - x.value(0));
  }
  showTips(chart, (left, top) => {
    const found = at(left, top), time = found?.event?.start ?? x.value(left), step = stepAt(x.value(left));
    return found && [...found.lines, `at ${duration(time)}${step ? `, in step ${step.step}` : ""}`];
  });
  watchDrags(chart, (from, to) => zoom([x.value(from), x.value(to)]), (left, top) => {
    const found = at(left, top);
    if (found?.table) openRow(found.table, found.event.name);
  });
  describeRange();

  const node = section("Timeline",
    ["Drag across it to zoom. The first lanes are shaded by how busy they were. ", tracks.length
      ? "Beneath them, point at an event for its name and time, and choose it for its row in the tables."
      : "This report was stored without single events; for those, give its folder to modelprofile analyze with --output."],
    el("div", { class: "controls" }, worker.steps.length && stepChoice,
      button("+", "Zoom in", () => move(0.3, 0.7)), button("−", "Zoom out", () => move(-0.75, 1.75)),
      button("←", "Earlier", () => move(-0.5, 0.5)), button("→", "Later", () => move(0.5, 1.5)),
      button("All", "Show the whole trace", () => zoom([0, end]))),
    chart, longest);
  function show(start, length, margin = length / 2) {
    zoom([start - margin, start + length + margin]);
    node.scrollIntoView();
  }
  return Object.assign(node, { show });
}
