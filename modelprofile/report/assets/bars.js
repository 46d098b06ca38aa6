// Bars that split a time into parts.

const BARS_AT_FIRST = 100, SHORT_NAME_LETTERS = 12;

// A row has a `name` and `parts`, which are microseconds by name. It may have `onChoose`, and be `atFault`.
function stackedBars(rows) {
  const total = (row) => sum(Object.values(row.parts)), longest = largest(rows.map(total)) || 1;
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.parts).filter((name) => row.parts[name])))];
  function bar(row) {
    const own = names.filter((name) => row.parts[name]);
    const parts = el("div", { class: "parts" },
      own.map((name) => el("span", { style: `width:${100 * row.parts[name] / longest}%;background:${COLOURS[name]}` })));
    showTips(parts, () =>
      [row.name, ...own.map((name) => `${name}: ${duration(row.parts[name])} (${percent(row.parts[name] / total(row))})`)]);
    return el("div", { class: `bar ${row.atFault ? "at-fault" : ""}` },
      row.onChoose ? link(row.name, row.onChoose) : el("span", {}, row.name), parts, el("span", {}, duration(total(row))));
  }
  const letters = largest(rows.map((row) => row.name.length));
  const bars = el("div", { class: `bars ${letters > SHORT_NAME_LETTERS ? "long-names" : ""}`, style: `--labels:${letters + 1}ch` },
    rows.slice(0, BARS_AT_FIRST).map(bar));
  const more = el("button", {}, `Show all ${figure(rows.length)}`);
  more.onclick = () => {
    rows.slice(BARS_AT_FIRST).forEach((row) => bars.append(bar(row)));
    more.remove();
  };
  return el("div", { class: "chart" },
    legend(names.map((name) => ({ name, colour: COLOURS[name] }))), bars, rows.length > BARS_AT_FIRST && more);
}
