// Turns rollups replies into the slots and layers that every form of chart draws.

import { sum } from "../lib/numbers.js";
import { figureOf, meaningOf } from "./statistics.js";

/** As many groups as there are colours that stay easy to tell apart. */
export const TOP_GROUPS = 6;

/** @param {wire.Bucket[]} buckets @param {number} now @returns {Slot[]} */
function slotsOf(buckets, now) {
  return buckets.map((bucket) => ({
    bucket,
    phase: Date.parse(bucket.end) <= now ? "closed" : Date.parse(bucket.start) <= now ? "open" : "future",
  }));
}

/** The figure of each slot if it has no events: 0 only where that is true, which it is not before the series began. @param {Slot[]} slots @param {wire.Series} series @param {Statistic} statistic */
function emptyFigures(slots, series, statistic) {
  const began = meaningOf(series, statistic).emptyIsZero ? Date.parse(series.firstEventAt ?? "") : Number.NaN;
  return slots.map(({ bucket, phase }) => (phase !== "future" && Date.parse(bucket.end) > began ? "0" : null));
}

/** @param {wire.Rollups} reply @param {wire.Series} series @param {Statistic} statistic @param {number} now */
function wholeOf(reply, series, statistic, now) {
  const slots = slotsOf(reply.buckets, now);
  const empty = emptyFigures(slots, series, statistic);
  /** @type {Layer} */
  const layer = {
    label: meaningOf(series, statistic).label,
    placeholder: false,
    tone: "tone-0",
    exact: slots.map(({ bucket }, index) => (bucket.count ? figureOf(bucket, statistic) : empty[index])),
    total: figureOf(reply.total, statistic),
  };
  return { slots, layer };
}

/** @param {wire.Bucket} bucket @param {string} field */
function identify({ group, other }, field) {
  if (other) return { label: "Other", placeholder: true, filter: undefined };
  const value = group?.[field] ?? null;
  if (value === null) return { label: "Not set", placeholder: true, filter: field };
  return { label: value || "Empty", placeholder: value === "", filter: `${field}:${value}` };
}

/** @param {wire.Bucket[]} buckets @param {string} field @param {Slot[]} slots @param {wire.Series} series @param {Statistic} statistic */
function groupsOf(buckets, field, slots, series, statistic) {
  const indexOf = new Map(slots.map(({ bucket }, index) => [bucket.start, index]));
  const empty = emptyFigures(slots, series, statistic);
  /** @type {Map<string | undefined, Layer & {weight: number}>} */
  const layers = new Map();
  for (const bucket of buckets) {
    const index = indexOf.get(bucket.start);
    if (index === undefined) continue;
    const identity = identify(bucket, field);
    const layer = layers.get(identity.filter) ?? { ...identity, tone: "", exact: [...empty], total: null, weight: 0 };
    layers.set(identity.filter, layer);
    layer.exact[index] = figureOf(bucket, statistic);
    layer.weight += Math.abs(Number(layer.exact[index]));
  }
  const { additive } = meaningOf(series, statistic);
  return [...layers.values()]
    .sort((a, b) => Number(!a.filter) - Number(!b.filter) || b.weight - a.weight)
    .map((layer, rank) => ({
      ...layer,
      tone: layer.filter ? `tone-${rank}` : "tone-other",
      total: additive ? sum(layer.exact.filter((figure) => figure !== null)) : null,
    }));
}

/**
 * @param {wire.Series} series
 * @param {{statistic: Statistic, granularity: Granularity, group?: string}} view
 * @param {{whole: wire.Rollups, groups?: wire.Rollups, previous?: wire.Rollups}} replies whole and previous are filled
 * @returns {ChartModel}
 */
export function buildModel(series, { statistic, granularity, group = "" }, replies, now = Date.now()) {
  const { additive, amount, unit } = meaningOf(series, statistic);
  const { slots, layer } = wholeOf(replies.whole, series, statistic, now);
  const previous = replies.previous && wholeOf(replies.previous, series, statistic, now);
  if (previous) previous.layer.tone = "tone-previous";
  const groups = replies.groups ? groupsOf(replies.groups.buckets, group, slots, series, statistic) : [];
  return { granularity, slots, whole: layer, groups, additive, amount, unit, previous };
}
