// Our tab in TensorBoard: a choice of run above that run's page.

const REFRESH_MS = 5000;
const REMEMBERED = "modelprofile-run";

export async function render() {
  const make = (tag, style) => Object.assign(document.createElement(tag), { style });
  const choice = make("select", "margin: 8px; padding: 4px; max-width: 95%; align-self: start; font: inherit");
  const message = make("p", "margin: 0 8px");
  let frame = make("iframe", "display: none");

  // Each run gets a frame of its own. Were one frame sent from run to run, Back would change it and not the choice.
  function show(run) {
    const next = make("iframe", "flex: 1; border: 0");
    if (run) Object.assign(next, { name: run, title: run, src: `report?run=${encodeURIComponent(run)}` });
    frame.replaceWith(next);
    frame = next;
  }

  async function refresh() {
    const response = await fetch("runs");
    if (!response.ok) {
      message.textContent = await response.text();
      return;
    }
    const runs = await response.json(), wanted = frame.name || sessionStorage.getItem(REMEMBERED);
    message.textContent = runs.length ? "" : "There is no finished run here yet.";
    choice.hidden = !runs.length;
    if (JSON.stringify(runs) === JSON.stringify([...choice.options].map((option) => option.value))) return;
    choice.replaceChildren(...runs.map((run) => new Option(run, run)));
    choice.value = runs.includes(wanted) ? wanted : runs[0];
    if (choice.value !== frame.name) show(choice.value);
  }

  Object.assign(choice, { ariaLabel: "Run", autocomplete: "off" });
  choice.onchange = () => {
    sessionStorage.setItem(REMEMBERED, choice.value);
    show(choice.value);
  };
  document.documentElement.style.colorScheme = "light dark";
  document.body.style = "margin: 0; height: 100vh; display: flex; flex-direction: column; background: Canvas; font: 14px system-ui, sans-serif";
  document.body.append(choice, message, frame);
  setInterval(refresh, REFRESH_MS);
  await refresh();
}
