// Sampled Python stacks as a flame graph.

const ORIGIN_COLOURS = { User: "#f2b36b", Library: "#a9c9ee", Torch: "#c9d1db", Python: "#e3e7ec" };
const placeName = (place) => `${place.function} (${place.file} line ${place.line})`;

// Each node comes before those that it calls, so it starts where the last one of its depth ended, or where its caller did.
function placeNodes(flame) {
  const next = [0];
  return flame.nodes.map((node) => {
    const start = next[node.depth];
    next[node.depth] = start + node.seconds;
    next[node.depth + 1] = start;
    return { ...node, start };
  });
}

function flameGraph(flame) {
  const nodes = placeNodes(flame), graph = el("div", { class: "flame" });
  function zoomTo(focus, pressed) {
    const end = focus.start + focus.seconds;
    const bars = nodes.flatMap((node) => {
      const from = Math.max(node.start, focus.start), width = (Math.min(node.start + node.seconds, end) - from) / focus.seconds;
      if (width < 0.002) return [];
      const position = `left:${100 * (from - focus.start) / focus.seconds}%;width:${100 * width}%;top:${22 * node.depth}px`;
      const title = `${placeName(node.place)}: ${percent(node.seconds / flame.seconds)}`;
      const style = `${position};background:${ORIGIN_COLOURS[node.place.origin]}`;
      const bar = el("button", { style, onclick: () => zoomTo(node === focus ? whole : node, node) }, title);
      return [{ node, bar: showTips(bar, () => [title]) }];
    });
    graph.style.height = `${22 * (1 + Math.max(...bars.map(({ node }) => node.depth)))}px`;
    graph.replaceChildren(...bars.map(({ bar }) => bar));
    bars.find(({ node }) => node === pressed)?.bar.focus();
  }
  const whole = { start: 0, seconds: flame.seconds };
  zoomTo(whole);
  return graph;
}

function flameSection(flames) {
  const first = flames.find((flame) => flame.name === chosen("process")) ?? flames[0];
  const body = el("div", { class: "flames" }, flameGraph(first));
  const choice = dropdown("Process", flames.map((flame, index) => [index, flame.name]), flames.indexOf(first), (index) => {
    choose({ process: flames[index].name });
    body.replaceChildren(flameGraph(flames[index]));
  });
  return section("Flame graph",
    "Sampled Python stacks, with callers above. Orange is your own code. Choose a bar to zoom in, and again to zoom out.",
    flames.length > 1 && el("div", { class: "controls" }, choice), body);
}
