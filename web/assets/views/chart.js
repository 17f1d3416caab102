// The chart tab: loads what the URL asks for, and shows it in the chosen form.

import { bucketTable } from "../chart/bucket-table.js";
import { drawHeatmap } from "../chart/heatmap.js";
import { buildModel, TOP_GROUPS } from "../chart/model.js";
import { Plot } from "../chart/plot.js";
import { meaningOf, statisticsOf } from "../chart/statistics.js";
import { drawTimeline } from "../chart/timeline.js";
import { download, getRollups, seriesPath } from "../lib/api.js";
import { h, painter } from "../lib/dom.js";
import { go, hrefWith } from "../lib/route.js";
import { aligned, chosenSpan, fits, GRANULARITIES, granularityFor, periodBefore, spanOfBuckets } from "../lib/span.js";
import { choiceLinks, paramSelect, staleNotice } from "../ui/controls.js";
import { actionButton } from "../ui/forms.js";
import { legend, tiles } from "./chart-summary.js";
import { filterControls, rangeControls, spanHref } from "./range-bar.js";

const FORMS = { bars: "Bars", lines: "Lines", heat: "Heat map", table: "Table" };
const TOO_LONG = "This range has too many of them. Choose a shorter one.";

/** What the URL asks for, with defaults in place of what is absent or does not apply. @param {URLSearchParams} params @param {wire.Series} series */
function readChoices(params, series) {
  const { span } = chosenSpan(params, series);
  const statistic = statisticsOf(series).find((name) => name === params.get("stat")) ?? "value";
  const { additive, amount } = meaningOf(series, statistic);
  const heat = params.get("draw") === "heat" && fits(span, "hour");
  const group = heat ? undefined : series.groupBy?.find((name) => name === params.get("group"));
  const stackable = additive || !group;
  const asked = ["lines", "table", ...(stackable ? ["bars"] : [])].find((name) => name === params.get("draw"));
  const form = heat ? "heat" : (asked ?? (amount && stackable ? "bars" : "lines"));
  const granularity = heat ? "hour" : granularityFor(span, params.get("by"));
  const query = { granularity, ...aligned(span, granularity), filter: params.getAll("filter") };
  const compare = !heat && params.has("compare") ? periodBefore(query, series.timezone, granularity) : undefined;
  return { span, statistic, group, stackable, form, granularity, query, compare };
}

/** @typedef {ReturnType<typeof readChoices>} Choices */

/** @param {wire.Series} series @param {Choices} choices @param {AbortSignal} signal */
async function load(series, { query, group, compare }, signal) {
  const [whole, groups, previous] = await Promise.all([
    getRollups(series, { ...query, fill: "true" }, signal),
    group ? getRollups(series, { ...query, groupBy: group, top: String(TOP_GROUPS) }, signal) : undefined,
    compare ? getRollups(series, { ...query, ...compare, fill: "true" }, signal) : undefined,
  ]);
  return { whole, groups, previous };
}

/** The address of what a bucket is made of. @param {ChartModel} model @param {number} index */
function partsHref({ slots, granularity }, index) {
  const { bucket } = slots[index];
  const span = spanOfBuckets(bucket, bucket, granularity);
  return spanHref(span, granularity === "hour" ? { tab: "events" } : { by: granularity === "day" ? "hour" : "day" });
}

/** @param {string} form @param {AbortSignal} signal */
function display(form, signal) {
  if (form === "table") return bucketTable(partsHref);
  return new Plot(
    form === "heat"
      ? drawHeatmap
      : (model, width, height) => drawTimeline(model, form === "bars" ? "bars" : "lines", width, height),
    {
      open: (model, index) => go(partsHref(model, index)),
      zoom: ({ slots, granularity }, first, last) =>
        go(spanHref(spanOfBuckets(slots[first].bucket, slots[last].bucket, granularity), { by: null })),
    },
    signal,
  );
}

/** @param {Choices} choices */
function granularityLinks({ span, granularity, form }) {
  const choices = GRANULARITIES.map((name) => ({
    label: name[0].toUpperCase() + name.slice(1),
    key: `by-${name}`,
    href: hrefWith({ by: name, ...(form === "heat" && name !== "hour" && { draw: null }) }),
    current: name === granularity,
    disabled: !fits(span, name) && TOO_LONG,
  }));
  return choiceLinks("segmented", "Granularity", choices);
}

/** @param {wire.Series} series @param {URLSearchParams} params @param {Choices} choices */
function options(series, params, { span, statistic, group, stackable, form, compare, query }) {
  const fields = form === "heat" ? [] : (series.groupBy ?? []);
  /** @type {[string, string][]} */
  const groupings = fields.map((name) => [name, `By ${name}`]);
  const forms = Object.entries(FORMS).map(([name, label]) => ({
    label,
    key: `draw-${name}`,
    href: hrefWith({ draw: name }),
    current: name === form,
    disabled:
      (name === "bars" && !stackable && "These groups do not add up, so they cannot be stacked.") ||
      (name === "heat" && !fits(span, "hour") && "This range has too many hours. Choose a shorter one."),
  }));
  const toggle = () => go(hrefWith({ compare: compare ? null : "previous" }));
  // The range is read at the click, since the view may have moved on with the clock.
  const save = () => {
    const now = readChoices(params, series).query;
    return download(
      seriesPath(series, "/rollups"),
      { ...now, groupBy: group, format: "csv" },
      `${series.signCode}-${query.granularity}.csv`,
    );
  };
  return [
    h(
      "div",
      { class: "cluster" },
      paramSelect(
        "stat",
        "Statistic",
        statisticsOf(series).map((name) => [name, meaningOf(series, name).label]),
        statistic,
      ),
      fields.length > 0 && paramSelect("group", "Group", [["", "No groups"], ...groupings], group ?? ""),
      form !== "heat" &&
        h(
          "button",
          {
            type: "button",
            "aria-pressed": String(Boolean(compare)),
            "data-key": "compare",
            title: "Show the previous period",
            onclick: toggle,
          },
          "Compare",
        ),
      filterControls(series, params),
    ),
    h("div", { class: "cluster" }, choiceLinks("segmented", "Form", forms), actionButton("CSV", save)),
  ];
}

/** @param {TabContext} context @returns {Promise<Tab>} */
export async function chartTab({ series, params, signal }) {
  const parts = ["toolbar", "notices", "tiles", "toolbar options", "legend"].map((style) => h("div", { class: style }));
  const [rangeBar, notices, tileRow, optionBar, legendRow] = parts;
  const [paintRange, paintNotices, paintTiles, paintOptions, paintLegend] = parts.map(painter);
  const { form } = readChoices(params, series);
  const shown = display(form, signal);

  /** @param {wire.Series} current */
  async function refresh(current) {
    const choices = readChoices(params, current);
    // A rebuild can change the logic, and with it the form that suits the series.
    if (choices.form !== form) return go();
    const replies = await load(current, choices, signal);
    const model = buildModel(current, choices, replies);
    paintRange(rangeControls(current, params), granularityLinks(choices));
    paintNotices(replies.whole.stale && !current.stale && staleNotice());
    paintTiles(tiles(current, choices.statistic, model, replies));
    paintOptions(options(current, params, choices));
    paintLegend(legend(model, params, choices.compare));
    shown.show(model);
  }

  await refresh(series);
  const panel = h("section", { class: "card chart" }, tileRow, optionBar, shown.element, legendRow);
  return { element: h("div", {}, rangeBar, notices, panel), refresh };
}
