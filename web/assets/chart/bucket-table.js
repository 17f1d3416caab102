// The chart's figures as a table, newest first.

import { h, painter } from "../lib/dom.js";
import { exactText } from "../lib/numbers.js";
import { bucketText } from "../lib/time.js";
import { badge, figure, table } from "../ui/controls.js";
import { layerName } from "./tooltip.js";

const PAGE = 200;

/** @typedef {import("../ui/controls.js").Column<number>} Column */

/** @param {ChartModel} model @param {(model: ChartModel, index: number) => string} linkTo @returns {Column[]} */
function columnsOf(model, linkTo) {
  const { slots, granularity, whole, groups, previous } = model;
  /** @type {(heading: Child, layer: Layer) => Column} */
  const layerColumn = (heading, { exact }) => [heading, (index) => exactText(exact[index] ?? "–"), "number"];
  /** @type {[string, "avg" | "min" | "max"][]} */
  const spread = [
    ["Average", "avg"],
    ["Minimum", "min"],
    ["Maximum", "max"],
  ];
  /** @type {Column[]} */
  const details = spread.map(([label, name]) => [label, (index) => figure(slots[index].bucket[name]), "number"]);
  details.unshift(["Events", (index) => exactText(slots[index].bucket.count), "number"]);
  /** @param {number} index */
  const period = (index) => [
    h(
      "a",
      { href: linkTo(model, index), "data-key": slots[index].bucket.start },
      bucketText(slots[index].bucket, granularity),
    ),
    slots[index].phase === "open" && [" ", badge("plain", "so far")],
  ];
  return [
    ["Period", period],
    layerColumn(whole.label, whole),
    ...(previous ? [layerColumn("Previous period", previous.layer)] : []),
    ...(groups.length
      ? groups.map((layer) => layerColumn(layerName(layer), layer))
      : details.filter(([label]) => label !== whole.label)),
  ];
}

/** @param {(model: ChartModel, index: number) => string} linkTo the address of a bucket's parts */
export function bucketTable(linkTo) {
  const element = h("div", { class: "bucket-table" });
  const paint = painter(element);
  let shown = PAGE;
  /** @type {ChartModel} */
  let newest;
  /** @param {ChartModel} model */
  function show(model) {
    newest = model;
    const rows = [...model.slots.keys()].filter(
      (index) => model.slots[index].phase !== "future" || model.slots[index].bucket.count,
    );
    const more = h("button", { onclick: showMore, "data-key": "more" }, "Show more");
    paint(
      table(rows.reverse().slice(0, shown), columnsOf(model, linkTo)),
      rows.length > shown && h("div", { class: "pager" }, more),
    );
  }
  function showMore() {
    shown += PAGE;
    show(newest);
  }
  return { element, show };
}
