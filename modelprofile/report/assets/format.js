// Figures as people read them.

const figure = (value) =>
  value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
const percent = (share) =>
  share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

// Each unit is `step` times the one before it. Gives the size and the name of the one that suits the value.
function unitFor(value, step, units) {
  const power = units.findLastIndex((_, index) => !index || Math.abs(value) >= 0.9995 * step ** index);
  return [step ** power, units[power]];
}
const timeUnit = (us) => (us && us < 0.9995 ? [0.001, "ns"] : unitFor(us, 1000, ["µs", "ms", "s"]));
const memoryUnit = (bytes) => unitFor(bytes, 1024, ["bytes", "KiB", "MiB", "GiB", "TiB"]);
const inUnit = (value, [size, name]) => `${figure(value / size)} ${name}`;

const duration = (us) => inUnit(us, timeUnit(us));
const milliseconds = (ms) => duration(ms * 1e3);
const seconds = (count) => duration(count * 1e6);
const memorySize = (bytes) => inUnit(bytes, memoryUnit(bytes));
const mebibytes = (count) => memorySize(count * 2 ** 20);
const quantity = (value, unit) =>
  inUnit(value, unitFor(value, 1000, ["", "k", "M", "G", "T", "P"].map((prefix) => prefix + unit)));
const bandwidth = (gbPerSecond) => quantity(gbPerSecond * 1e9, "B/s");
