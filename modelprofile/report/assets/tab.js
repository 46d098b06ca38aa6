export async function render() {
  const choice = document.createElement("select");
  const frame = document.createElement("iframe");
  const show = () => (frame.src = `report?run=${encodeURIComponent(choice.value)}`);

  async function addNewRuns() {
    const runs = await (await fetch("runs")).json();
    const known = new Set([...choice.options].map((option) => option.value));
    choice.prepend(...runs.filter((run) => !known.has(run)).map((run) => new Option(run, run, false, false)));
    if (!known.size && runs.length) {
      choice.selectedIndex = 0;
      show();
    }
  }

  choice.ariaLabel = "Run";
  choice.onchange = show;
  choice.style.cssText = "margin: 8px; padding: 4px; align-self: start; font: 14px system-ui, sans-serif";
  frame.style.cssText = "flex: 1; border: 0";
  document.body.style.cssText = "margin: 0; height: 100vh; display: flex; flex-direction: column; background: #f5f7fa";
  document.body.append(choice, frame);
  await addNewRuns();
  setInterval(addNewRuns, 15000);
}
