// One rank's trace along time: shaded lanes of all that happened, and beneath them tracks of named events.

const ROW_PIXELS = 18, HEADING_PIXELS = 20, AXIS_PIXELS = 36, LETTER_PIXELS = 6.7;
const MOST_TRACK_ROWS = 12, LEAST_EVENT_PIXELS = 3, LEAST_RANGE_US = 1, MOST_STEP_MARKS = 100;
const HOST_LANES = ["Data loader", "Host operators"];
const EVENT_COLOURS = { Thread: ["#c9d1db", "#b4c0cf", "#d9dee5"], GPU: ["#a9c9ee", "#8db7e8", "#c2d9f4"] };

// Each event goes in the first row that is free, which puts a call beneath its caller.
function placeInRows(track) {
  const rows = [], HALF_NANOSECOND = 0.0005;
  for (const [name, start, length, launcher] of track.events.toSorted((a, b) => a[1] - b[1] || b[2] - a[2])) {
    const free = rows.findIndex((row) => row.at(-1).end <= start + HALF_NANOSECOND);
    const colour = track.kind === "Idle" ? COLOURS[track.names[name]] : EVENT_COLOURS[track.kind][name % 3];
    const event = { name: track.names[name], launcher: track.names[launcher], start, length, end: start + length, colour };
    if (free >= 0) rows[free].push(event);
    else if (rows.length < MOST_TRACK_ROWS) rows.push([event]);
  }
  return rows;
}

// A lane or a track has a `heading`, a number of `rows`, what `draw`s them and what it has to say `at` a place.
function shadedLane(lane, tracedUs, tracks) {
  const slice = tracedUs / lane.busyShare.length;
  const track = tracks.find(({ kind }) => kind === "Thread" || (kind === "GPU" && !HOST_LANES.includes(lane.name)));
  return {
    heading: lane.name, rows: 1,
    draw: (x, top, [from, to]) => lane.busyShare.map((share, index) =>
      share && (index + 1) * slice > from && index * slice < to && svg("rect", {
        x: x.pixel(index * slice), width: x.pixel(slice) - x.pixel(0), y: top, height: ROW_PIXELS - 1,
        fill: COLOURS[lane.name], opacity: share, "shape-rendering": "crispEdges",
      })),
    at(time) {
      const share = lane.busyShare[Math.floor(time / slice)] ?? 0, event = share && track?.innermost(time);
      return { lines: [`${lane.name} for ${percent(share)} of these ${duration(slice)}`, event && `running now: ${shorten(event.name)}`] };
    },
  };
}

function eventRow(events, x, y, [from, to]) {
  const shapes = [], slivers = new Map();
  for (const event of events.filter(({ start, end }) => end > from && start < to)) {
    const left = x.pixel(Math.max(event.start, from)), width = x.pixel(Math.min(event.end, to)) - left;
    // Thousands may be too narrow to tell apart, so those of a colour are one shape.
    if (width < LEAST_EVENT_PIXELS) {
      slivers.set(event.colour, `${slivers.get(event.colour) ?? ""}M${left} ${y}h${width}v${ROW_PIXELS - 1}h${-width}z`);
      continue;
    }
    const letters = Math.floor((width - 6) / LETTER_PIXELS);
    shapes.push(svg("rect", { x: left, y, width: width - 0.5, height: ROW_PIXELS - 1, fill: event.colour }),
      letters > 3 && svg("text", { class: "name", x: left + 3, y: y + 12 }, shorten(event.name.replace(/^void /, ""), letters)));
  }
  return [shapes, [...slivers].map(([fill, d]) => svg("path", { fill, d }))];
}

function namedTrack(track) {
  const rows = placeInRows(track), leftOut = track.count - sum(rows.map((row) => row.length));
  const within = (row, time, margin = 0) => row.find(({ start, end }) => start - margin <= time && time < end + margin);
  return {
    kind: track.kind, innermost: (time) => rows.map((row) => within(row, time)).findLast(Boolean),
    heading: track.name + (leftOut ? ` (${figure(leftOut)} small events left out)` : ""), rows: rows.length,
    draw: (x, top, range) => rows.map((row, index) => eventRow(row, x, top + index * ROW_PIXELS, range)),
    at(time, row, slack) {
      const event = within(rows[row], time) ?? within(rows[row], time, slack);
      return event && {
        event, table: { Thread: "operators", GPU: "kernels" }[track.kind],
        lines: [track.kind === "Idle" ? `Idle: ${event.name}` : shorten(event.name, 300), duration(event.length),
          event.launcher && `launched by ${event.launcher}`],
      };
    },
  };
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
  function showStepChoice() {
    const index = worker.steps.findIndex((step) => stepRange(step).every((time, side) => Math.abs(time - range[side]) < 0.01));
    stepChoice.selectedIndex = index + 1;
  }
  function zoom(to) {
    range = fit(to);
    choose({ time: range[1] - range[0] < end && range.map((time) => time.toFixed(3)).join("-") });
    showStepChoice();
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
  showStepChoice();

  const node = section("Timeline",
    ["Drag across it to zoom. The first lanes are shaded by how busy they were. ", tracks.length
      ? "Beneath them, point at an event for its name and time, and choose it for its row in the tables."
      : "This report was stored without single events; for those, give its folder to modelprofile analyze with --output."],
    el("div", { class: "controls" }, worker.steps.length && stepChoice,
      button("+", "Zoom in", () => move(0.3, 0.7)), button("−", "Zoom out", () => move(-0.75, 1.75)),
      button("←", "Earlier", () => move(-0.5, 0.5)), button("→", "Later", () => move(0.5, 1.5)),
      button("All", "Show the whole trace", () => zoom([0, end]))),
    chart);
  node.show = (start, length, margin = length / 2) => {
    zoom([start - margin, start + length + margin]);
    node.scrollIntoView();
  };
  return node;
}
