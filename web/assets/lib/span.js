// Ranges of time in a series' zone: presets, moving, zooming, and the granularity that suits one.

import {
  addDays,
  clockText,
  DAY,
  dateOf,
  dateText,
  dayText,
  HOUR,
  inZone,
  isDate,
  monthIndex,
  monthStart,
  monthText,
  wallOf,
  weekStart,
} from "./time.js";

/** @type {Record<Granularity, number>} */
export const BUCKET_MS = { hour: HOUR, day: DAY, week: 7 * DAY, month: 30 * DAY };
export const GRANULARITIES = /** @type {Granularity[]} */ (Object.keys(BUCKET_MS));

// Over two years of hours, and already some twenty buckets to a pixel.
const MOST_BUCKETS = 20_000;

/** @param {number} days @returns {(now: string) => Span} */
const lastDays = (days) => (now) => ({ from: addDays(now, 1 - days), to: addDays(now, 1) });

/** @type {Map<string, {label: string, span: (now: string, series: wire.Series) => Span}>} */
export const PRESETS = new Map([
  ["today", { label: "Today", span: lastDays(1) }],
  ["24h", { label: "Last 24 hours", span: last24Hours }],
  ["7d", { label: "Last 7 days", span: lastDays(7) }],
  ["30d", { label: "Last 30 days", span: lastDays(30) }],
  ["90d", { label: "Last 90 days", span: lastDays(90) }],
  ["month", { label: "This month", span: (now) => ({ from: monthStart(now), to: monthStart(now, 1) }) }],
  ["last-month", { label: "Last month", span: (now) => ({ from: monthStart(now, -1), to: monthStart(now) }) }],
  ["12m", { label: "Last 12 months", span: (now) => ({ from: monthStart(now, -11), to: monthStart(now, 1) }) }],
  ["all", { label: "All time", span: allTime }],
]);

/** @param {string} now @param {wire.Series} series */
function last24Hours(now, { timezone }) {
  const hour = Date.parse(now) - (wallOf(now) % HOUR);
  return { from: inZone(hour - 23 * HOUR, timezone), to: inZone(hour + HOUR, timezone) };
}

/** @param {string} now @param {wire.Series} series */
function allTime(now, { firstEventAt = now, lastEventAt = now }) {
  return { from: dateOf(firstEventAt), to: addDays(lastEventAt, 1) };
}

/** The preset that has something to show: a new series opens on its hours, an old import on its history. @param {wire.Series} series @param {number} now */
function openingPreset({ firstEventAt, lastEventAt }, now) {
  if (!firstEventAt || !lastEventAt || now - Date.parse(firstEventAt) < 23 * HOUR) return "24h";
  if (now - Date.parse(firstEventAt) < 6 * DAY) return "7d";
  return now - Date.parse(lastEventAt) < 29 * DAY ? "30d" : "all";
}

/** @param {string} from @param {string} to @param {string} zone @returns {Span | undefined} */
function readSpan(from, to, zone) {
  if (!(Date.parse(from) < Date.parse(to)) || ![from, to].every((end) => /^\d{4}-\d\d-\d\d/.test(end))) return;
  if (isDate(from) && isDate(to)) return { from, to };
  return { from: inZone(Date.parse(from), zone), to: inZone(Date.parse(to), zone) };
}

/** The range that a URL asks for. preset is "" for a custom one. @param {URLSearchParams} params @param {wire.Series} series */
export function chosenSpan(params, series, now = Date.now()) {
  const custom = readSpan(params.get("from") ?? "", params.get("to") ?? "", series.timezone);
  if (custom) return { preset: "", span: custom };
  const asked = params.get("range") ?? "";
  const preset = PRESETS.has(asked) ? asked : openingPreset(series, now);
  return { preset, span: presetSpan(preset, series, now) };
}

/** @param {string} preset @param {wire.Series} series @param {number} now */
function presetSpan(preset, series, now) {
  return (PRESETS.get(preset)?.span ?? allTime)(inZone(now, series.timezone), series);
}

/** @param {Span} span */
function lengthOf({ from, to }) {
  return Date.parse(to) - Date.parse(from);
}

/** @param {Span} span */
function isWholeMonths({ from, to }) {
  return from === monthStart(from) && to === monthStart(to);
}

/**
 * Moves each end by a multiple of the span's length, in whole months, days or hours as the span itself is.
 * @param {Span} span @param {string} zone @param {number} fromBy @param {number} toBy @returns {Span}
 */
function moveEnds(span, zone, fromBy, toBy) {
  /** @param {string} end @param {number} by */
  const move = (end, by) => {
    const steps = (/** @type {number} */ length) => Math.sign(by) * Math.ceil(Math.abs(by) * length);
    if (isWholeMonths(span)) return monthStart(end, steps(monthIndex(span.to) - monthIndex(span.from)));
    if (isDate(end)) return addDays(end, steps(lengthOf(span) / DAY));
    return inZone(Date.parse(end) + steps(lengthOf(span) / HOUR) * HOUR, zone);
  };
  return { from: move(span.from, fromBy), to: move(span.to, toBy) };
}

/** The period before (-1) or after (1). @param {Span} span @param {string} zone @param {number} direction */
export function shifted(span, zone, direction) {
  return moveEnds(span, zone, direction, direction);
}

/** The period that an aligned span is compared with. Weeks go back by weeks, even where they are also whole months. @param {Span} span @param {string} zone @param {Granularity} granularity @returns {Span} */
export function periodBefore(span, zone, granularity) {
  if (granularity !== "week") return shifted(span, zone, -1);
  return { from: addDays(span.from, -lengthOf(span) / DAY), to: span.from };
}

/** About twice the span. One that reaches the present grows into the past only. @param {Span} span @param {string} zone */
export function widened(span, zone, now = Date.now()) {
  return reachesPresent(span, zone, now) ? moveEnds(span, zone, -1, 0) : moveEnds(span, zone, -0.5, 0.5);
}

/** @param {Span} span @param {string} zone */
export function reachesPresent({ to }, zone, now = Date.now()) {
  return isDate(to) ? to > dateOf(inZone(now, zone)) : Date.parse(to) > now;
}

/** Grows a span to whole buckets, which is what the server answers for. @param {Span} span @param {Granularity} granularity @returns {Span} */
export function aligned(span, granularity) {
  if (granularity === "hour") return span;
  const lastDay = wallOf(span.to) % DAY === 0 ? addDays(span.to, -1) : dateOf(span.to);
  if (granularity === "month") return { from: monthStart(span.from), to: monthStart(lastDay, 1) };
  if (granularity === "week") return { from: weekStart(span.from), to: addDays(weekStart(lastDay), 7) };
  return { from: dateOf(span.from), to: addDays(lastDay, 1) };
}

/** The span from one bucket to another. @param {wire.Bucket} first @param {wire.Bucket} last @param {Granularity} granularity @returns {Span} */
export function spanOfBuckets({ start }, { end }, granularity) {
  return granularity === "hour" ? { from: start, to: end } : { from: dateOf(start), to: dateOf(end) };
}

/** @param {Span} span @param {Granularity} granularity */
export function fits(span, granularity) {
  return granularity === "month" || lengthOf(span) / BUCKET_MS[granularity] <= MOST_BUCKETS;
}

/** The granularity that was asked for if it fits, or else one that suits the span. @param {Span} span @param {string | null} asked @returns {Granularity} */
export function granularityFor(span, asked) {
  const wanted = GRANULARITIES.find((granularity) => granularity === asked && fits(span, granularity));
  const days = lengthOf(span) / DAY;
  return wanted ?? (days <= 7 ? "hour" : days <= 190 ? "day" : "month");
}

/** @param {Span} span */
export function spanText(span) {
  const { from, to } = span;
  if (!isDate(from)) {
    const end = dateOf(from) === dateOf(to) ? "" : `${dateText(to)}, `;
    return `${dateText(from)}, ${clockText(from)} – ${end}${clockText(to)}`;
  }
  const last = addDays(to, -1);
  if (last === from) return dateText(from);
  if (isWholeMonths(span) && monthStart(last) === from) return monthText(from);
  return `${from.slice(0, 4) === last.slice(0, 4) ? dayText(from) : dateText(from)} – ${dateText(last)}`;
}
