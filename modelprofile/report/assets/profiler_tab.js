// The profiler plugin's page, beneath a notice of what it cannot show.

const REFRESH_MS = 5000, PATIENCE_MS = 5000, MOST_NAMED = 3;
const OFFLINE = "This tab draws with Google Charts, which your browser cannot load from www.gstatic.com.\n";

function notice(text) {
  const link = Object.assign(document.createElement("a"), { href: "../../../#modelprofile", target: "_top" });
  link.append("The ModelProfile tab");
  const node = document.createElement("div");
  node.style = "padding: 8px 12px; background: #fdf0dc; color: #1c2430; white-space: pre-line; overflow-wrap: anywhere";
  node.append(text, link, " shows every run, and needs no network.");
  return node;
}

function describe([reason, names]) {
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return `Left out, because ${reason}: ${names.slice(0, MOST_NAMED).join(", ")}${more}.\n`;
}

export async function render() {
  const frame = Object.assign(document.createElement("iframe"), { src: "index.html", title: "Profiler", style: "flex: 1; border: 0" });
  const top = document.createElement("div");
  let leftOut = [], isOffline = false, shown = "";

  function draw() {
    const text = (isOffline ? OFFLINE : "") + leftOut.map(describe).join("");
    frame.hidden = isOffline;
    if (text !== shown) top.replaceChildren(text && notice(text));
    shown = text;
  }
  function checkCharts() {
    isOffline = !frame.contentWindow.google?.charts;
    draw();
  }
  async function refresh() {
    const response = await fetch("left-out");
    if (response.ok) leftOut = Object.entries(await response.json());
    draw();
  }

  // A firewall may drop the request instead of refusing it, and then the frame does not finish loading.
  frame.onload = checkCharts;
  setTimeout(checkCharts, PATIENCE_MS);
  document.body.style = "margin: 0; height: 100vh; display: flex; flex-direction: column; font: 14px/1.5 system-ui, sans-serif";
  document.body.append(top, frame);
  setInterval(refresh, REFRESH_MS);
  await refresh();
}
