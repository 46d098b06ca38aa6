// The strips of the timeline: shaded lanes of all that happened, and tracks of named events.

const ROW_PIXELS = 18, LETTER_PIXELS = 6.7, LEAST_EVENT_PIXELS = 3, MOST_TRACK_ROWS = 12;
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
  const byLength = rows.flat().sort((a, b) => b.length - a.length);
  const within = (row, time, margin = 0) => row.find(({ start, end }) => start - margin <= time && time < end + margin);
  return {
    name: track.name, kind: track.kind,
    longest: ([from, to], count) => byLength.filter(({ start, end }) => from < (start + end) / 2 && (start + end) / 2 < to).slice(0, count),
    innermost: (time) => rows.map((row) => within(row, time)).findLast(Boolean),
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
