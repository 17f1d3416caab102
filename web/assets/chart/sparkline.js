import { svg } from "../lib/dom.js";
import { bars, boundsOf, line } from "./marks.js";

const AREA = { x: 0, y: 4, width: 300, height: 56 };

/** A chart with no axes, which stretches to its place. @param {ChartModel} model */
export function sparkline({ slots, whole, amount }) {
  const [low, high] = boundsOf([...whole.exact, amount ? 0 : null]);
  // A line keeps clear of the lower edge, so that its shade shows.
  const floor = amount ? low : low - (high - low || 1) / 3;
  const y = (/** @type {number} */ value) => AREA.y + AREA.height * (1 - (value - floor) / (high - floor || 1));
  const frame = { area: AREA, slots, y };
  return svg(
    "svg",
    { viewBox: `0 0 ${AREA.width} ${AREA.y + AREA.height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    amount ? bars([whole], frame) : line(whole, frame, y(floor)),
  );
}
