// What each statistic of a series means for drawing it.

const LABELS = new Map([
  ["sum", "Total"],
  ["count", "Events"],
  ["avg", "Average"],
  ["min", "Minimum"],
  ["max", "Maximum"],
  ["first", "First"],
  ["last", "Last"],
  ["product", "Product"],
  ["increase", "Increase"],
  ["unique", "Unique"],
  ["p50", "Median"],
  ["p90", "90th percentile"],
  ["p95", "95th percentile"],
  ["p99", "99th percentile"],
]);

/** The built-in values of logicType. */
export const LOGIC_TYPES = [...LABELS.keys()];

/** The series' own value first, then each statistic that differs from it. @param {wire.Series} series @returns {Statistic[]} */
export function statisticsOf({ logicType }) {
  /** @type {Statistic[]} */
  const common = ["count", "avg", "min", "max", "sum", "first", "last"];
  return ["value", ...common.filter((statistic) => statistic !== logicType)];
}

/** @param {wire.Series} series @param {Statistic} statistic */
export function meaningOf(series, statistic) {
  const logic = statistic === "value" ? series.logicType : statistic;
  return {
    label: LABELS.get(logic) ?? logic,
    unit: statistic === "count" ? "" : (series.unit ?? ""),
    additive: ["sum", "count", "increase"].includes(logic),
    amount: ["sum", "count", "increase", "unique"].includes(logic),
    // A meter that sent no reading may well have run, so its increase is unknown and not 0.
    emptyIsZero: ["sum", "count", "unique"].includes(logic),
  };
}

/** @param {wire.Stats} stats @param {Statistic} statistic */
export function figureOf(stats, statistic) {
  return statistic === "count" ? String(stats.count) : stats[statistic];
}
