// Lines and dots on two axes.

const PLOT_MARGIN = { top: 24, right: 20, bottom: 38 };
const DIGIT_PIXELS = 7;

// An axis has a `title`, and may be `log`, start at `zero`, or have only `whole` numbers.
function extent(axis, values) {
  const low = axis.zero ? 0 : smallest(values), high = largest(values);
  if (axis.log) return [10 ** Math.floor(Math.log10(low / 1.1)), 10 ** Math.ceil(Math.log10(high * 1.1))];
  const margin = 0.04 * (high - low) || 1;
  return [low === 0 && !axis.whole ? 0 : low - margin, high + margin];
}

function scale(axis, [low, high], from, to) {
  const [warp, unwarp] = axis.log ? [Math.log10, (power) => 10 ** power] : [Number, Number];
  const start = warp(low), pixelsEach = (to - from) / (warp(high) - start);
  return {
    pixel: (value) => from + (warp(value) - start) * pixelsEach,
    value: (pixel) => unwarp(start + (pixel - from) / pixelsEach),
    ticks: (gap) => ticks(start, warp(high), Math.abs(to - from) / gap, axis.log || axis.whole ? 1 : 0).map(unwarp),
  };
}

function seriesShapes({ points, colour, line, dots }, x, y) {
  const move = (point, index) => index && line === "stairs"
    ? `H${x.pixel(point.x)}V${y.pixel(point.y)}` : `${index ? "L" : "M"}${x.pixel(point.x)} ${y.pixel(point.y)}`;
  return [
    line && svg("path", { class: "line", stroke: colour, d: points.map(move).join("") }),
    (dots || points.length === 1) && points.map((point) => svg("circle",
      { cx: x.pixel(point.x), cy: y.pixel(point.y), r: point.radius ?? 3, fill: point.colour ?? colour, opacity: 0.85 })),
    points.filter((point) => point.label).map((point) =>
      svg("text", { x: x.pixel(point.x), y: y.pixel(point.y) - 5, "text-anchor": "end" }, point.label)),
  ];
}

// A series has `points` of x and y, and is drawn as a `line`, as `dots` or both. Its `tip` describes a point.
// `marks` are values of x to draw a line at, and `band` is a range of x to shade.
function plot({ height, x: xAxis, y: yAxis, series: given, marks = [], band }) {
  const canPlace = (axis, value) => Number.isFinite(value) && (!axis.log || value > 0);
  const series = given
    .map((each) => ({ ...each, points: each.points.filter((point) => canPlace(xAxis, point.x) && canPlace(yAxis, point.y)) }))
    .filter((each) => each.points.length);
  if (!series.length) return null;
  const values = (key) => series.flatMap((each) => each.points.map((point) => point[key]));
  const { top, right } = PLOT_MARGIN, bottom = height - PLOT_MARGIN.bottom;
  const y = scale(yAxis, extent(yAxis, values("y")), bottom, top), yTicks = y.ticks(32);
  const left = 12 + DIGIT_PIXELS * largest([1, ...yTicks.map((value) => tickText(value).length)]);
  const whole = extent(xAxis, values("x"));
  let x, range = whole;

  const node = drawing(height, `${yAxis.title} by ${xAxis.title}`, (width) => {
    x = scale(xAxis, range, left, width - right);
    const upright = (kind, value) => svg("line", { class: kind, x1: x.pixel(value), x2: x.pixel(value), y1: top, y2: bottom });
    return [
      svg("text", { y: 12 }, yAxis.title),
      svg("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" }, xAxis.title),
      yTicks.map((value) => [
        svg("line", { class: "grid", x1: left, x2: width - right, y1: y.pixel(value), y2: y.pixel(value) }),
        svg("text", { x: left - 6, y: y.pixel(value) + 4, "text-anchor": "end" }, tickText(value))]),
      x.ticks(60).map((value) => [
        upright("grid", value), svg("text", { x: x.pixel(value), y: bottom + 16, "text-anchor": "middle" }, tickText(value))]),
      // An inner svg clips what zooming has pushed out.
      svg("svg", { role: "none", x: left, width: width - left, height, viewBox: `${left} 0 ${width - left} ${height}` },
        band && svg("rect", { class: "band", x: x.pixel(band[0]), width: x.pixel(band[1]) - x.pixel(band[0]), y: top, height: bottom - top }),
        marks.map((value) => upright("mark", value)),
        series.map((each) => seriesShapes(each, x, y))),
    ];
  });

  showTips(node, (pointerX, pointerY) => {
    let nearest, least = Infinity;
    for (const each of series.filter(({ tip }) => tip)) {
      for (const point of each.points) {
        // Along a line, the pointer's height only tells which line is meant.
        const distance = Math.hypot(x.pixel(point.x) - pointerX, (y.pixel(point.y) - pointerY) * (each.line ? 0.02 : 1));
        if (distance < least) [nearest, least] = [{ each, point }, distance];
      }
    }
    return nearest?.each.tip(nearest.point);
  });
  const reset = el("button", { hidden: "", onclick: () => zoom(whole) }, "Zoom out");
  function zoom(to) {
    range = to;
    reset.hidden = to === whole;
    node.redraw();
  }
  watchDrags(node, (from, to) => zoom([x.value(from), x.value(to)]));
  return el("div", { class: "chart" }, legend(series.filter((each) => each.name)), node, reset);
}
