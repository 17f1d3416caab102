// The server writes a series' times in its zone, so labels are cut from that text and never pass through the
// browser's own zone. A date is YYYY-MM-DD, and any time begins with one.

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const RELATIVE = new Intl.RelativeTimeFormat("en");

/** @type {Map<string, Intl.DateTimeFormat>} */
const offsetFormats = new Map();

/** An instant as RFC 3339 text in a zone. @param {number} ms @param {string} timeZone */
export function inZone(ms, timeZone) {
  const format = offsetFormats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  offsetFormats.set(timeZone, format);
  const offset = /[+-]\d\d:\d\d/.exec(format.format(ms))?.[0] ?? "+00:00";
  const wall = ms - Date.parse(`1970-01-01T00:00:00${offset}`);
  return new Date(wall).toISOString().slice(0, 19) + offset;
}

/** @param {string} time */
export function dateOf(time) {
  return time.slice(0, 10);
}

/** @param {string} time */
export function isDate(time) {
  return time.length === 10;
}

/** What the clocks show, as if it were UTC. @param {string} time */
export function wallOf(time) {
  return Date.parse(isDate(time) ? time : `${time.slice(0, 19)}Z`);
}

/** @param {string} time @param {number} days */
export function addDays(time, days) {
  return dateOf(new Date(Date.parse(dateOf(time)) + days * DAY).toISOString());
}

/** Months since the year 0. @param {string} time */
export function monthIndex(time) {
  return Number(time.slice(0, 4)) * 12 + Number(time.slice(5, 7)) - 1;
}

/** The first day of a month, counted from the one that holds the time. @param {string} time @param {number} [months] */
export function monthStart(time, months = 0) {
  const index = monthIndex(time) + months;
  return `${String(Math.floor(index / 12)).padStart(4, "0")}-${String((index % 12) + 1).padStart(2, "0")}-01`;
}

/** The Monday on or before a time. @param {string} time */
export function weekStart(time) {
  return addDays(time, -((new Date(dateOf(time)).getUTCDay() + 6) % 7));
}

/** "October 2024". @param {string} time */
export function monthText(time) {
  return `${MONTHS[monthIndex(time) % 12]} ${time.slice(0, 4)}`;
}

/** "Oct". @param {string} time */
export function shortMonthText(time) {
  return MONTHS[monthIndex(time) % 12].slice(0, 3);
}

/** "11 Oct". @param {string} time */
export function dayText(time) {
  return `${Number(time.slice(8, 10))} ${shortMonthText(time)}`;
}

/** "11 Oct 2024". @param {string} time */
export function dateText(time) {
  return `${dayText(time)} ${time.slice(0, 4)}`;
}

/** "22:00". @param {string} time */
export function clockText(time) {
  return time.slice(11, 16);
}

/** "11 Oct 2024, 22:51:51". @param {string} time */
export function momentText(time) {
  return `${dateText(time)}, ${time.slice(11, 19)}`;
}

/** A moment that belongs to no series, in the reader's zone. @param {string} time */
export function localMomentText(time) {
  return momentText(inZone(Date.parse(time), new Intl.DateTimeFormat().resolvedOptions().timeZone));
}

/** Names a bucket. An hour carries its offset, which tells a repeated one apart. @param {{start: string, end: string}} bucket @param {Granularity} granularity */
export function bucketText({ start, end }, granularity) {
  if (granularity === "month") return monthText(start);
  if (granularity === "week") return `${dayText(start)} – ${dateText(addDays(end, -1))}`;
  const day = `${WEEKDAYS[new Date(dateOf(start)).getUTCDay()]} ${dateText(start)}`;
  if (granularity === "hour") return `${day}, ${clockText(start)} UTC${start.slice(19).replace("Z", "")}`;
  const hours = (Date.parse(end) - Date.parse(start)) / HOUR;
  return hours === 24 ? day : `${day} (${Number(hours.toFixed(2))} hours)`;
}

/** "5 minutes ago". @param {string} time */
export function agoText(time, now = Date.now()) {
  const ms = Date.parse(time) - now;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [
    ["year", 365 * DAY],
    ["month", 30 * DAY],
    ["day", DAY],
    ["hour", HOUR],
    ["minute", 60_000],
  ];
  const unit = units.find(([, size]) => Math.abs(ms) >= size);
  return unit ? RELATIVE.format(Math.trunc(ms / unit[1]), unit[0]) : "just now";
}
