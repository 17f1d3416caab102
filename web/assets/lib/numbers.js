// Decimals stay text from the server to the screen. Only positions on a chart use doubles.

const TWO_PLACES = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const FOUR_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const PERCENT = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });

/** Every digit, with thousands separated. @param {string | number} decimal */
export function exactText(decimal) {
  return String(decimal).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** Like exactText, but a long fraction is rounded and marked as such. @param {string} decimal */
export function briefText(decimal) {
  if (fractionOf(decimal).length <= 3) return exactText(decimal);
  const format = /^-?0\./.test(decimal) ? FOUR_DIGITS : TWO_PLACES;
  const rounded = format.format(/** @type {`${number}`} */ (decimal));
  return rounded === exactText(decimal) ? rounded : `≈${rounded}`;
}

/** @param {string} decimal */
function fractionOf(decimal) {
  return decimal.split(".")[1] ?? "";
}

/** The exact sum of plain decimals. @param {string[]} decimals */
export function sum(decimals) {
  const scale = decimals.reduce((most, decimal) => Math.max(most, fractionOf(decimal).length), 0);
  let total = 0n;
  for (const decimal of decimals) {
    total += BigInt(decimal.replace(".", "") + "0".repeat(scale - fractionOf(decimal).length));
  }
  const digits = String(total < 0n ? -total : total).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${total < 0n ? "-" : ""}${digits.slice(0, point)}.${digits.slice(point)}`.replace(/\.?0*$/, "");
}

/** The change from before to now, or "" where it has no size. @param {string | null} now @param {string | null} before */
export function changeText(now, before) {
  if (now === null || !Number(before)) return "";
  return PERCENT.format((Number(now) - Number(before)) / Math.abs(Number(before)));
}

/** "1 event", "1,200 events". @param {number} count @param {string} one @param {string} [many] */
export function plural(count, one, many = `${one}s`) {
  return `${exactText(count)} ${count === 1 ? one : many}`;
}

/** @param {number} bytes */
export function bytesText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${TWO_PLACES.format(bytes / 1024 ** power)} ${units[power]}`;
}
