// One series in the overview: its newest figure, a sparkline and its last event.

import { buildModel } from "../chart/model.js";
import { sparkline } from "../chart/sparkline.js";
import { getRollups } from "../lib/api.js";
import { fill, h, painter, userText } from "../lib/dom.js";
import { versionOf } from "../lib/live.js";
import { href } from "../lib/route.js";
import { aligned, chosenSpan, granularityFor } from "../lib/span.js";
import { agoText, bucketText } from "../lib/time.js";
import { badge, figure } from "../ui/controls.js";

const CURRENT = { hour: "this hour", day: "today", week: "this week", month: "this month" };

/** The open bucket's figure, or the newest one where that has no events. @param {ChartModel} model */
function newestFigure({ slots, whole, granularity, unit }) {
  const index = slots.findLastIndex(({ bucket, phase }) => bucket.count > 0 && phase !== "future");
  if (index < 0) return h("strong", {}, "–");
  const when = slots[index].phase === "open" ? CURRENT[granularity] : bucketText(slots[index].bucket, granularity);
  return [
    h("strong", {}, figure(whole.exact[index]), unit && [" ", h("bdi", { class: "unit" }, unit)]),
    h("small", {}, `${whole.label} · ${when}`),
  ];
}

export class SeriesCard {
  #name = h("div", { class: "name" });
  #figure = h("div", { class: "figure" });
  #spark = h("div", { class: "spark" });
  #footer = h("footer");
  #paintName = painter(this.#name);
  #paintFooter = painter(this.#footer);
  #visible = false;
  #drawnVersion = "";
  #signal;

  /** @param {wire.Series} series @param {AbortSignal} signal */
  constructor(series, signal) {
    this.series = series;
    this.#signal = signal;
    const address = href({ series: series.signCode });
    this.element = h(
      "a",
      { class: "card series-card", href: address },
      this.#name,
      this.#figure,
      this.#spark,
      this.#footer,
    );
  }

  /** @param {wire.Series} series */
  update(series) {
    this.series = series;
    const { title, signCode, lastEventAt, halted, rebuild } = series;
    this.#paintName(
      h("h2", { title: title || signCode }, userText(title || signCode)),
      title && h("code", {}, userText(signCode)),
    );
    this.#paintFooter(
      h("span", {}, lastEventAt ? `Last event ${agoText(lastEventAt)}` : "No events yet"),
      halted && badge("bad", "halted"),
      rebuild?.state === "running" && badge("plain", "rebuilding"),
    );
    return this.#draw();
  }

  /** @param {boolean} visible */
  setVisible(visible) {
    this.#visible = visible;
    return this.#draw();
  }

  async #draw() {
    const { series } = this;
    const version = versionOf(series);
    if (!this.#visible || version === this.#drawnVersion) return;
    const { span } = chosenSpan(new URLSearchParams(), series);
    const granularity = granularityFor(span, null);
    const whole = await getRollups(series, { granularity, ...aligned(span, granularity), fill: "true" }, this.#signal);
    const model = buildModel(series, { statistic: "value", granularity }, { whole });
    fill(this.#figure, newestFigure(model));
    fill(this.#spark, sparkline(model));
    this.#drawnVersion = version;
  }
}
