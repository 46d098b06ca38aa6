// A table that sorts.

const ROWS_AT_FIRST = 15;

// `columns` maps a row's key to its heading and, for a figure, its format. The options are:
//   sort, onSort      the key to sort by, after a minus for the largest first
//   name, rowClass    what a row's first cell holds, and its class
//   details           what choosing a row opens beneath it
//   opened, onOpen    the idOf the row that is open
function sortableTable(rows, columns, options = {}) {
  const keys = Object.keys(columns).filter((key) => rows.some((row) => row[key] !== undefined));
  const isText = (key) => !columns[key][1];
  let { sort, opened } = options, shown = ROWS_AT_FIRST;

  function sorted() {
    const key = sort?.replace("-", ""), direction = sort?.startsWith("-") ? -1 : 1;
    if (!keys.includes(key)) return rows;
    const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : [a].flat()[0] - [b].flat()[0]);
    const known = rows.filter((row) => row[key] !== undefined).sort((a, b) => direction * order(a[key], b[key]));
    return [...known, ...rows.filter((row) => row[key] === undefined)];
  }
  function sortBy(key) {
    const [first, second] = isText(key) ? [key, `-${key}`] : [`-${key}`, key];
    sort = sort === first ? second : first;
    options.onSort?.(sort);
    draw();
  }

  const detailsRow = (row) => el("tr", { class: "open" }, el("td", { class: "opened", colspan: keys.length }, options.details(row)));
  function opener(row) {
    const button = link(shorten(row[keys[0]]), () => {
      opened = opened === idOf(row) ? null : idOf(row);
      body.querySelector(":scope > .open")?.remove();
      body.querySelector("[aria-expanded=true]")?.setAttribute("aria-expanded", false);
      button.ariaExpanded = Boolean(opened);
      if (opened) button.closest("tr").after(detailsRow(row));
      options.onOpen?.(opened);
    });
    button.ariaExpanded = opened === idOf(row);
    return [button, row.label && el("i", {}, " (label)")];
  }
  function cell(row, key) {
    if (!isText(key)) return el("td", {}, row[key] !== undefined && columns[key][1](row[key]));
    const own = key === keys[0] && (options.details ? opener : options.name);
    return el("td", { class: "text" }, own ? own(row) : expandable(row[key] ?? ""));
  }

  // Only the body is drawn again, so that a heading keeps the focus.
  const headings = keys.map((key) => el("th", { class: isText(key) ? "text" : "" }, el("button", { onclick: () => sortBy(key) }, columns[key][0])));
  const body = el("tbody", {});
  const more = el("button", { onclick: () => { shown *= 8; draw(); } }, `Show more of ${figure(rows.length)}`);
  function draw() {
    keys.forEach((key, index) => (headings[index].ariaSort = sort === key ? "ascending" : sort === `-${key}` ? "descending" : "none"));
    const isOpen = (row) => options.details && idOf(row) === opened;
    const listed = sorted().filter((row, index) => index < shown || isOpen(row) || options.rowClass?.(row));
    body.replaceChildren(...listed.flatMap((row) => [
      el("tr", { class: options.rowClass?.(row) || "" }, keys.map((key) => cell(row, key))), ...(isOpen(row) ? [detailsRow(row)] : [])]));
    more.hidden = listed.length === rows.length;
  }
  draw();
  return el("div", {}, el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, headings)), body)), note(more));
}

const idOf = (row) => [row.name, row.shapes].filter(Boolean).join(" ");

function shareTable(parts, heading, format) {
  const total = sum(Object.values(parts));
  const rows = Object.entries(parts).map(([name, value]) => ({ name, value, share: total ? value / total : undefined }));
  return sortableTable(rows, { name: ["Part"], value: [heading, format], share: ["Share", percent] });
}
