// Making elements.

// Children are nodes or text, never markup, so names from a trace cannot become elements.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (...content) => el("p", { class: "note" }, content);
const section = (title, explanation, ...content) =>
  el("section", {}, el("h2", {}, title), explanation && note(explanation), content);
const link = (text, onclick) => el("button", { class: "link", onclick }, text);

// `options` are pairs of a value and its text. After Back, autocomplete would restore a choice without telling us.
function dropdown(name, options, chosen, onChoose) {
  const node = el("select", { "aria-label": name, autocomplete: "off", onchange: () => onChoose(node.value) },
    options.map(([value, text]) => el("option", { value }, text)));
  node.value = chosen;
  return node;
}

const LONGEST_TEXT = 100;
const shorten = (text, length = LONGEST_TEXT) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function expandable(text) {
  if (text.length <= LONGEST_TEXT) return text;
  const shown = el("span", {}, shorten(text));
  const toggle = link("more", () => {
    const isWhole = shown.textContent === text;
    shown.textContent = isWhole ? shorten(text) : text;
    toggle.textContent = isWhole ? "more" : "less";
  });
  return [shown, " ", toggle];
}

function copyable(code) {
  const block = el("pre", { tabindex: 0 }, code);
  const button = el("button", { onblur: () => (button.textContent = "Copy") }, "Copy");
  // navigator.clipboard is denied in the frames of TensorBoard and of notebooks.
  button.onclick = () => {
    getSelection().selectAllChildren(block);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  };
  return el("div", {}, block, button);
}
