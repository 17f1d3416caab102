import { h } from "../lib/dom.js";
import { exactText, plural } from "../lib/numbers.js";
import { bucketText } from "../lib/time.js";

/** A layer's colour and name. @param {Layer} layer @param {string} [label] */
export function layerName(layer, label = layer.label) {
  return [h("i", { class: `swatch ${layer.tone}` }), h("bdi", { class: layer.placeholder && "placeholder" }, label)];
}

/** Every digit of one bucket. @param {ChartModel} model @param {number} index */
export function tooltipContent({ slots, granularity, whole, groups, previous, unit }, index) {
  const { bucket, phase } = slots[index];
  /** @param {Child} name @param {Layer} layer */
  const row = (name, layer) => {
    const figure = layer.exact[index];
    const amount = figure == null ? "–" : [exactText(figure), unit && [" ", h("bdi", { class: "muted" }, unit)]];
    return h("div", { class: "row" }, h("span", {}, name), " ", h("b", {}, amount));
  };
  const before = previous?.slots[index];
  const events = bucket.count ? plural(bucket.count, "event") : "No events";
  const next = granularity === "hour" ? "events" : granularity === "day" ? "hours" : "days";
  return [
    h("strong", {}, bucketText(bucket, granularity)),
    groups.map((layer) => Number(layer.exact[index]) !== 0 && row(layerName(layer), layer)),
    row(groups.length ? whole.label : layerName(whole), whole),
    previous && before && row(layerName(previous.layer, bucketText(before.bucket, granularity)), previous.layer),
    h("small", {}, events, phase === "open" && " so far", bucket.count > 0 && ` · select to see its ${next}`),
  ];
}
