// The figures around the chart: totals above it, groups below.

import { figureOf, meaningOf, statisticsOf } from "../chart/statistics.js";
import { layerName } from "../chart/tooltip.js";
import { h } from "../lib/dom.js";
import { changeText } from "../lib/numbers.js";
import { hrefWith } from "../lib/route.js";
import { spanText } from "../lib/span.js";
import { figure, tileContent } from "../ui/controls.js";
import { filterHref } from "./range-bar.js";

const TILES = 5;

/** @param {wire.Series} series @param {Statistic} chosen */
function tileStatistics(series, chosen) {
  // The average or the minimum of ids, or of a meter's readings, says little.
  const most = ["unique", "increase"].includes(series.logicType) ? 2 : TILES;
  const usual = statisticsOf(series)
    .filter((name) => !["sum", "first", "last"].includes(name))
    .slice(0, most);
  return usual.includes(chosen) ? usual : [...usual.slice(0, TILES - 1), chosen];
}

/**
 * The range's totals. Each is a link that charts its statistic.
 * @param {wire.Series} series @param {Statistic} chosen @param {ChartModel} model @param {{whole: wire.Rollups, previous?: wire.Rollups}} replies
 */
export function tiles(series, chosen, { slots }, { whole, previous }) {
  const unfinished = slots.some(({ phase }) => phase !== "closed");
  return tileStatistics(series, chosen).map((statistic) => {
    const { label, unit, amount } = meaningOf(series, statistic);
    const total = figureOf(whole.total, statistic);
    const before = previous ? figureOf(previous.total, statistic) : null;
    const change = changeText(total, before);
    const note = previous && [
      change && [h("b", {}, change), amount && unfinished && " so far", " · "],
      "was ",
      figure(before),
    ];
    return h(
      "a",
      {
        class: "tile",
        href: hrefWith({ stat: statistic === "value" ? null : statistic }),
        "data-key": `tile-${statistic}`,
        "aria-current": statistic === chosen && "true",
      },
      tileContent(label, [figure(total), unit && total !== null && [" ", h("bdi", { class: "unit" }, unit)]], note),
    );
  });
}

/** Names the colours. A group is a link that filters by it. @param {ChartModel} model @param {URLSearchParams} params @param {Span} [before] */
export function legend({ groups, previous, slots }, params, before) {
  const entries = groups.map((layer) =>
    h(
      layer.filter ? "a" : "span",
      {
        class: "entry",
        href: layer.filter && filterHref(params, layer.filter),
        title: layer.filter && "Show only this group",
        "data-key": layer.filter,
      },
      layerName(layer),
      layer.total !== null && [" ", h("b", {}, figure(layer.total))],
    ),
  );
  return [
    entries,
    previous && before && h("span", { class: "entry" }, layerName(previous.layer, spanText(before))),
    slots.every(({ bucket }) => bucket.count === 0) && h("span", { class: "entry muted" }, "No events in this range."),
  ];
}
