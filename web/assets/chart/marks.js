// Draws layers as bars or lines. A layer is one or two paths however many buckets it has, which keeps a year of
// hours quick.

import { svg } from "../lib/dom.js";

/** @typedef {{area: Box, slots: Slot[], y: (value: number) => number}} Frame */
/** @typedef {([from: number, to: number] | null)[]} Extents */

const WIDEST_BAR = 64;

/** @param {number} n */
const round = (n) => Math.round(n * 10) / 10;

/** Where each layer's bars begin and end. Negative figures stack downwards. @param {Layer[]} layers @returns {Extents[]} */
export function stack(layers) {
  /** @type {[number[], number[]]} */
  const [above, below] = [[], []];
  return layers.map(({ exact }) =>
    exact.map((figure, index) => {
      const value = Number(figure);
      if (!value) return null;
      const reach = value > 0 ? above : below;
      const from = reach[index] ?? 0;
      reach[index] = from + value;
      return [from, from + value];
    }),
  );
}

/** Merges the bars that share a pixel column into their outline, so that no peak is lost. @param {Extents} extents @param {number} columns */
function thin(extents, columns) {
  /** @type {Extents} */
  const merged = Array(columns).fill(null);
  for (const [index, extent] of extents.entries()) {
    if (!extent) continue;
    const column = Math.floor((index * columns) / extents.length);
    const ends = [...extent, ...(merged[column] ?? [])];
    merged[column] = [Math.min(...ends), Math.max(...ends)];
  }
  return merged;
}

/** @param {Layer[]} layers @param {Frame} frame */
export function bars(layers, { area, slots, y }) {
  const columns = Math.max(1, Math.min(slots.length, Math.floor(area.width)));
  const pitch = area.width / columns;
  const width = pitch < 4 ? pitch : Math.min(WIDEST_BAR, pitch - Math.max(1, pitch * 0.24));
  const open = Math.floor((slots.findIndex(({ phase }) => phase === "open") * columns) / slots.length);
  const shapes = stack(layers).map((extents, rank) => {
    const rectangles = thin(extents, columns).map((extent, column) => {
      if (!extent) return "";
      const [top, bottom] = [y(extent[1]), y(extent[0])];
      const left = area.x + column * pitch + (pitch - width) / 2;
      return `M${left.toFixed(2)} ${round(bottom)}V${round(Math.min(top, bottom - 0.5))}h${width.toFixed(2)}V${round(bottom)}z`;
    });
    const unfinished = open >= 0 && rectangles.splice(open, 1)[0];
    return svg(
      "g",
      { class: `bars ${layers[rank].tone}`, "shape-rendering": "crispEdges" },
      svg("path", { d: rectangles.join("") }),
      unfinished && svg("path", { class: "unfinished", d: unfinished }),
    );
  });
  // Merged outlines overlap, and the lower layer is the one to see.
  return shapes.reverse();
}

/** The runs of neighbouring points; a gap ends one. @param {Layer} layer @param {Frame} frame */
function runsOf({ exact }, { area, slots, y }) {
  /** @type {{x: number, y: number, open: boolean}[][]} */
  const runs = [[]];
  for (const [index, { phase }] of slots.entries()) {
    const run = runs[runs.length - 1];
    const x = round(area.x + ((index + 0.5) * area.width) / slots.length);
    if (exact[index] != null) run.push({ x, y: round(y(Number(exact[index]))), open: phase === "open" });
    else if (run.length) runs.push([]);
  }
  return runs.filter((run) => run.length);
}

/** @param {{x: number, y: number}[]} points */
function through(points) {
  return points.map(({ x, y }, index) => `${index ? "L" : "M"}${x} ${y}`).join("");
}

/** @param {Layer} layer @param {Frame} frame @param {number} [floor] the height to shade down to */
export function line(layer, frame, floor) {
  let [solid, unfinished, dots, shade] = ["", "", "", ""];
  for (const run of runsOf(layer, frame)) {
    const last = run[run.length - 1];
    const settled = last.open ? run.slice(0, -1) : run;
    solid += through(settled);
    if (last.open) unfinished += through(run.slice(-2));
    if (last.open || run.length === 1) dots += `${through([last])}h0`;
    if (floor !== undefined) shade += `${through(run)}V${round(floor)}H${run[0].x}z`;
  }
  const dense = frame.slots.length > frame.area.width / 2;
  const paths = Object.entries({ shade, solid, unfinished, dots }).map(
    ([name, d]) => d && svg("path", { class: name, d }),
  );
  return svg("g", { class: `line ${layer.tone}${dense ? " dense" : ""}` }, paths);
}

/** The lowest and highest of some values, which may be too many to spread into a call. @param {(number | string | null)[]} values */
export function boundsOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value === null) continue;
    low = Math.min(low, Number(value));
    high = Math.max(high, Number(value));
  }
  return low <= high ? [low, high] : [0, 0];
}
