// Puts a report's page together. page.py makes its data.

function unpack(base64) {
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = JSON.parse(document.getElementById("data").textContent), { report, view } = data;
const workers = typeof data.workers === "string" ? await unpack(data.workers) : data.workers;

function drawPage() {
  const isTuned = report.tuning?.candidates.length;
  document.querySelector("main").replaceChildren(el("div", {},
    el("h1", {}, report.name),
    note(view.facts.join(" · ")),
    verdictSection(),
    isTuned && [
      tuningSection(report.tuning),
      section("Before tuning", "Every figure and chart from here on is of the original, untuned model."),
    ],
    report.benchmark && benchmarkTiles(report.benchmark),
    view.run && runSection(report.watch.steps, view.run),
    report.watch?.flames.length && flameSection(report.watch.flames),
    workers.length && workersSections(workers),
    report.environment?.gpus && hardwareSection(report.hardware?.gpus ?? [])));
}

document.title = `${report.failure ? "Failed: " : ""}${report.name} · ModelProfile`;
drawPage();
keepScrollPlace();
addEventListener("hashchange", drawPage);
