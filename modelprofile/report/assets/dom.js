"use strict";

// Children are nodes or text, never markup, so names from a trace cannot become elements.
function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const section = (title, note, ...content) =>
  el("section", {}, el("h2", {}, title), note && el("p", { class: "note" }, note), ...content);

const figure = (value) =>
  value.toLocaleString("en", value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const duration = (us) =>
  us >= 999500 ? `${figure(us / 1e6)} s` : us >= 999.5 ? `${figure(us / 1e3)} ms` : `${figure(us)} µs`;
const stepCount = (worker) => worker.steps.length || 1;
