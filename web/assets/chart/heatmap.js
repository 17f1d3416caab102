// Hours by days: a column for each day, a row for each hour on the clock.

import { svg } from "../lib/dom.js";
import { briefText } from "../lib/numbers.js";
import { dateOf } from "../lib/time.js";
import { boundsOf } from "./marks.js";
import { timeAxis } from "./timeline.js";

const SHADES = 10;

/** An hour that a clock change repeats shares its cell with its twin. @param {Slot[]} slots @param {string[]} days @param {Box} area @returns {Box[]} */
function cellsOf(slots, days, area) {
  const columnOf = new Map(days.map((day, column) => [day, column]));
  const [width, height] = [area.width / days.length, area.height / 24];
  const hourAt = (/** @type {number} */ index) => slots[index]?.bucket.start.slice(0, 13);
  return slots.map(({ bucket: { start } }, index) => {
    const [first, second] = [hourAt(index) === hourAt(index + 1), hourAt(index) === hourAt(index - 1)];
    return {
      x: area.x + ((columnOf.get(dateOf(start)) ?? 0) + (second ? 0.5 : 0)) * width,
      y: area.y + Number(start.slice(11, 13)) * height,
      width: first || second ? width / 2 : width,
      height,
    };
  });
}

/** @param {number} shade */
function opacityOf(shade) {
  return (0.1 + (0.9 * shade) / (SHADES - 1)).toFixed(2);
}

/** @param {(string | null)[]} exact @param {number[]} bounds @param {number} right @param {number} y */
function scale(exact, bounds, right, y) {
  const [low, high] = bounds.map((bound) =>
    briefText(exact.find((figure) => figure !== null && Number(figure) === bound) ?? "0"),
  );
  const left = right - high.length * 7 - 8 - SHADES * 12;
  const swatches = Array.from({ length: SHADES }, (_, shade) =>
    svg("rect", {
      class: "heat",
      x: left + shade * 12,
      y: y - 9,
      width: 11,
      height: 10,
      "fill-opacity": opacityOf(shade),
    }),
  );
  return [
    svg("text", { class: "value", x: left - 6, y }, low),
    swatches,
    svg("text", { x: left + SHADES * 12 + 5, y }, high),
  ];
}

/** @param {ChartModel} model @param {number} width @param {number} height @returns {Drawing} */
export function drawHeatmap({ slots, whole }, width, height) {
  const area = { x: 46, y: 6, width: Math.max(1, width - 54), height: height - 56 };
  const days = [...new Set(slots.map(({ bucket }) => dateOf(bucket.start)))];
  const cells = cellsOf(slots, days, area);
  const figures = whole.exact.map((figure, index) => (slots[index].bucket.count ? figure : null));
  const [low, high] = boundsOf(figures);
  const gap = area.width / days.length >= 6 ? 1 : 0;

  const paths = Array(SHADES).fill("");
  let [vacant, unfinished] = ["", ""];
  for (const [index, cell] of cells.entries()) {
    const d = `M${cell.x.toFixed(2)} ${cell.y.toFixed(2)}h${(cell.width - gap).toFixed(2)}v${(cell.height - gap).toFixed(2)}H${cell.x.toFixed(2)}z`;
    const share = high > low ? (Number(figures[index]) - low) / (high - low) : 1;
    if (figures[index] !== null) paths[Math.round(share * (SHADES - 1))] += d;
    else if (slots[index].phase !== "future") vacant += d;
    if (slots[index].phase === "open") unfinished = d;
  }
  const hours = [0, 6, 12, 18].map((hour) =>
    svg(
      "text",
      { class: "value", x: area.x - 8, y: area.y + ((hour + 0.5) * area.height) / 24 + 4 },
      `${hour}:00`.padStart(5, "0"),
    ),
  );
  return {
    shapes: [
      svg("path", { class: "heat vacant", d: vacant }),
      paths.map((d, shade) => svg("path", { class: "heat", d, "fill-opacity": opacityOf(shade) })),
      svg("path", { class: "heat unfinished", d: unfinished }),
      hours,
      timeAxis(days, "day", area),
      scale(figures, [low, high], area.x + area.width, height - 4),
    ],
    indexAt(x, y) {
      const index = cells.findIndex(
        (cell) => x >= cell.x && x < cell.x + cell.width && y >= cell.y && y < cell.y + cell.height,
      );
      return index < 0 ? null : index;
    },
    boxOf: (index) => cells[index],
    stride: 24,
    zoomable: false,
  };
}
