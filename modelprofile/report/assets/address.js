// What the reader has chosen is kept after the # of the address, so that Back, a reload and a link all show it again.

const choices = () => new URLSearchParams(location.hash.slice(1));
const chosen = (name) => choices().get(name);

// An empty value removes its choice.
function choose(changes) {
  const all = choices(), address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) all.set(name, value);
    else all.delete(name);
  }
  address.hash = all;
  history.replaceState(history.state, "", address);
}

// The browser restores the place itself, but before a large report is unpacked and there is anything to scroll.
function keepScrollPlace() {
  if (history.state) scrollTo(0, history.state.scrollY);
  addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
}
