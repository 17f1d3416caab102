// The main chart: buckets from left to right, between two axes.

import { svg } from "../lib/dom.js";
import { timeTicks, valueTicks } from "./axes.js";
import { bars, boundsOf, line, stack } from "./marks.js";

const CHARACTER_WIDTH = 7;

/** Labels under a chart's columns. @param {string[]} starts @param {Granularity} granularity @param {Box} area */
export function timeAxis(starts, granularity, area) {
  return timeTicks(starts, granularity, area.width).map(({ index, label }) => {
    const half = (label.length * CHARACTER_WIDTH) / 2;
    const x = Math.min(area.x + ((index + 0.5) * area.width) / starts.length, area.x + area.width + 8 - half);
    return svg("text", { class: "time", x, y: area.y + area.height + 20 }, label);
  });
}

/** @param {ChartModel} model @param {"bars" | "lines"} form @param {number} width @param {number} height @returns {Drawing} */
export function drawTimeline(model, form, width, height) {
  const { slots, previous } = model;
  const layers = model.groups.length ? model.groups : [model.whole];
  const drawn = form === "bars" ? stack(layers).flat(2) : layers.flatMap(({ exact }) => exact);
  const zero = form === "bars" || model.amount ? 0 : null;
  const [least, most] = boundsOf([...drawn, ...(previous?.layer.exact ?? []), zero]);
  const ticks = valueTicks(least, most);
  const [low, high] = [ticks[0].value, ticks[ticks.length - 1].value];

  const left = 12 + CHARACTER_WIDTH * Math.max(...ticks.map(({ label }) => label.length));
  const area = { x: left, y: 10, width: Math.max(1, Math.floor(width - left - 8)), height: height - 38 };
  const y = (/** @type {number} */ value) => area.y + (area.height * (high - value)) / (high - low);
  const frame = { area, slots, y };
  const pitch = area.width / slots.length;

  const grid = ticks.map(({ value, label }) => [
    svg("path", { class: value ? "grid" : "grid zero", d: `M${left} ${Math.round(y(value)) + 0.5}h${area.width}` }),
    svg("text", { class: "value", x: left - 8, y: y(value) + 4 }, label),
  ]);
  const floor = layers.length === 1 ? y(zero ?? low) : undefined;
  return {
    shapes: [
      grid,
      timeAxis(
        slots.map(({ bucket }) => bucket.start),
        model.granularity,
        area,
      ),
      form === "bars" ? bars(layers, frame) : layers.map((layer) => line(layer, frame, floor)),
      previous && line(previous.layer, { ...frame, slots: slots.map(({ bucket }) => ({ bucket, phase: "closed" })) }),
    ],
    indexAt: (x) => Math.max(0, Math.min(slots.length - 1, Math.floor((x - left) / pitch))),
    boxOf: (index) => ({ x: left + index * pitch, y: area.y, width: Math.max(1, pitch), height: area.height }),
    stride: 1,
    zoomable: true,
  };
}
