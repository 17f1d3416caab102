// Chooses where the axes have ticks, and what they say.

import { BUCKET_MS } from "../lib/span.js";
import { clockText, DAY, dayText, HOUR, monthIndex, shortMonthText, wallOf } from "../lib/time.js";

const TICK_SPACING = 62;

/** Round values that enclose [low, high], lowest first. @param {number} low @param {number} high */
export function valueTicks(low, high) {
  // A range that doubles cannot divide is widened, and so is a flat one.
  if (high - low <= Math.abs(high) * 1e-12) {
    const margin = Math.abs(high) / 10;
    [low, high] = [low - margin, high + (margin || 1)];
  }
  const rough = (high - low) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  const values = Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => (first + index) * step || 0);
  const largest = Math.max(...values.map(Math.abs));
  const digits = Math.floor(Math.log10(largest)) - Math.floor(Math.log10(step)) + 1;
  const readable = largest < 1e15 && largest > 1e-4;
  const format = new Intl.NumberFormat("en", {
    notation: !readable ? "scientific" : largest >= 1e4 && digits <= 3 ? "compact" : "standard",
    maximumSignificantDigits: digits + 1,
  });
  return values.map((value) => ({ value, label: value ? format.format(value) : "0" }));
}

/** @typedef {{ms: number, period: (time: string) => number, label: (time: string) => string}} Level */

/** @param {number} ms @param {Level["label"]} label @returns {Level} */
function evenLevel(ms, label) {
  // The epoch was a Thursday: three more days make weeks start on Monday.
  return { ms, period: (time) => Math.floor((wallOf(time) + 3 * DAY) / ms), label };
}

/** @param {number} months @returns {Level} */
function monthLevel(months) {
  return {
    ms: months * BUCKET_MS.month,
    period: (time) => Math.floor(monthIndex(time) / months),
    label: (time) => (monthIndex(time) % 12 ? shortMonthText(time) : time.slice(0, 4)),
  };
}

const LEVELS = [
  ...[1, 2, 3, 6, 12].map((hours) =>
    evenLevel(hours * HOUR, (time) => (wallOf(time) % DAY ? clockText(time) : dayText(time))),
  ),
  ...[1, 2, 7, 14].map((days) => evenLevel(days * DAY, dayText)),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600, 1200].map(monthLevel),
];

/** The buckets that begin a round period, as many as have room. @param {string[]} starts @param {Granularity} granularity @param {number} width */
export function timeTicks(starts, granularity, width) {
  const bucketMs = BUCKET_MS[granularity];
  const leastMs = Math.max(1, (TICK_SPACING * starts.length) / width) * bucketMs;
  const level = LEVELS.find(({ ms }) => ms >= leastMs);
  if (!level || !starts.length) return [];
  const ticks = [];
  let period = level.period(new Date(wallOf(starts[0]) - bucketMs + 1000).toISOString());
  if (level.ms === bucketMs) period = Number.NaN;
  for (const [index, start] of starts.entries()) {
    if (level.period(start) === period) continue;
    period = level.period(start);
    ticks.push({ index, label: level.label(start) });
  }
  return ticks;
}
