// What all charts share: colours, a legend, axes, a tooltip and zooming.

const COLOURS = {
  Compute: "#3b82d0", Copies: "#2aa6a0", Communication: "#9470e0", Overlap: "#90b8e8", "Data loader": "#e25c5c",
  "Host work": "#8a94a3", "Launch gaps": "#e8a33d", Synchronisation: "#d96fa8", "Host operators": "#8a94a3",
  Compiling: "#7a9a3a",
};
const PALETTE = [...new Set(Object.values(COLOURS))];
const LEAST_DRAG_PIXELS = 6;

const legend = (entries) => el("div", { class: "legend" },
  entries.map(({ name, colour }) => el("span", {}, el("i", { style: `background:${colour}` }), name)));

// Round values from low to high, at most `count` steps apart.
function ticks(low, high, count, leastStep = 0) {
  const rough = Math.max((high - low) / Math.max(count, 1), leastStep), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step), last = Math.floor(high / step);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step || 0);
}
const tickText = (value) => value.toLocaleString("en", { maximumSignificantDigits: 10 });

// `describe` gets the pointer's place within the node, and gives the lines to show there, if any.
function showTips(node, describe) {
  const tip = document.getElementById("tip");
  function show(event) {
    const box = node.getBoundingClientRect(), lines = describe(event.clientX - box.left, event.clientY - box.top);
    tip.hidden = !lines;
    if (!lines) return;
    tip.textContent = lines.filter(Boolean).join("\n");
    const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, document.body.clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - tip.offsetHeight - 8}px`;
  }
  node.addEventListener("pointermove", show);
  node.addEventListener("pointerdown", show);
  node.addEventListener("mouseleave", () => (tip.hidden = true));
  return node;
}
addEventListener("scroll", () => (document.getElementById("tip").hidden = true), true);

// A box that `draw` fills, given the width, now and whenever that changes.
function drawing(height, name, draw) {
  const node = el("div", { class: "drawing", style: `height:${height}px` });
  node.redraw = () => node.clientWidth && node.replaceChildren(
    svg("svg", { width: node.clientWidth, height, role: "img", "aria-label": name }, draw(node.clientWidth)));
  new ResizeObserver(node.redraw).observe(node);
  return node;
}

// Tells of the pixels that were dragged across, or of the place that was only clicked.
function watchDrags(node, onDrag, onClick) {
  node.onpointerdown = (down) => {
    if (down.button) return;
    const box = node.getBoundingClientRect(), selection = el("div", { class: "selection" });
    const ends = (event) => [down.clientX - box.left, event.clientX - box.left].sort((a, b) => a - b);
    node.setPointerCapture(down.pointerId);
    node.append(selection);
    node.onpointermove = (event) => {
      const [from, to] = ends(event);
      selection.style.cssText = `left:${from}px;width:${to - from}px`;
    };
    node.onpointerup = (event) => {
      const [from, to] = ends(event);
      if (to - from >= LEAST_DRAG_PIXELS) onDrag(from, to);
      else onClick?.(from, event.clientY - box.top);
    };
    node.onlostpointercapture = () => {
      selection.remove();
      node.onpointermove = node.onpointerup = null;
    };
  };
}
