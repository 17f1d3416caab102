// The controls that choose a range and its filters, shared by the chart and the events.

import { getRollups } from "../lib/api.js";
import { fill, h, userText } from "../lib/dom.js";
import { go, hrefWith } from "../lib/route.js";
import { aligned, chosenSpan, PRESETS, reachesPresent, shifted, spanText, widened } from "../lib/span.js";
import { addDays, dateOf, inZone } from "../lib/time.js";
import { icon, select } from "../ui/controls.js";
import { ask, checkbox, field, input } from "../ui/forms.js";

const SUGGESTIONS = "50";

/** The address of another range. A look-up by id has no range, so it ends. @param {Span} span @param {Query} [changes] */
export function spanHref(span, changes) {
  return hrefWith({ range: null, id: null, ...span, ...changes });
}

/** @param {Span} span */
function askForDates(span) {
  const days = aligned(span, "day");
  /** @type {import("../ui/forms.js").Submit} */
  const submit = ({ first, last }) => {
    if (last < first) throw new Error("The last day is before the first.");
    go(spanHref({ from: first, to: addDays(last, 1) }, { by: null }));
  };
  const date = { type: "date", required: true, min: "1800-01-01", max: "2999-12-31" };
  ask(
    { title: "Choose a range", action: "Show", submit },
    field("First day", input("first", { ...date, value: days.from })),
    field("Last day", input("last", { ...date, value: addDays(days.to, -1) })),
  );
}

/** @param {wire.Series} series @param {URLSearchParams} params */
export function rangeControls(series, params) {
  const { preset, span } = chosenSpan(params, series);
  const zone = series.timezone;
  /** @type {[string, string][]} */
  const options = [...PRESETS].map(([name, { label }]) => [name, label]);
  if (!preset) options.unshift(["", "Custom range"]);
  const presets = select({ "aria-label": "Range", "data-key": "range" }, options, preset);
  presets.addEventListener("change", () =>
    go(hrefWith({ range: presets.value, from: null, to: null, by: null, id: null })),
  );

  /** @param {"earlier" | "later" | "widen"} name @param {string} label @param {string | false} address */
  const move = (name, label, address) =>
    h(
      "a",
      {
        href: address,
        title: label,
        "aria-label": label,
        "data-key": name,
        role: "link",
        "aria-disabled": !address && "true",
      },
      icon(name),
    );
  // Events may be stamped a day ahead, and none before 1800.
  const hasLater =
    !reachesPresent(span, zone) || !reachesPresent(span, zone, Date.parse(series.lastEventAt ?? inZone(0, zone)));
  const wider = widened(span, zone);
  const hasEarlier = dateOf(wider.from) > "1800";
  return h(
    "div",
    { class: "cluster" },
    presets,
    h(
      "button",
      { type: "button", title: "Choose dates", "data-key": "dates", onclick: () => askForDates(span) },
      spanText(span),
    ),
    h(
      "nav",
      { class: "segmented", "aria-label": "Move through time" },
      move("earlier", "Earlier", hasEarlier && spanHref(shifted(span, zone, -1))),
      move("widen", "Zoom out", hasEarlier && spanHref(wider, { by: null })),
      move("later", "Later", hasLater && spanHref(shifted(span, zone, 1))),
    ),
  );
}

/** The address of this view with one more filter. @param {URLSearchParams} params @param {string} filter */
export function filterHref(params, filter) {
  return hrefWith({ filter: [...new Set([...params.getAll("filter"), filter])] });
}

/** @param {wire.Series} series @param {URLSearchParams} params */
function askForFilter(series, params) {
  const names = select(
    { name: "name" },
    (series.groupBy ?? []).map((name) => [name, name]),
  );
  const values = h("datalist", { id: "filter-values" });
  async function suggest() {
    const name = names.value;
    const query = { granularity: "month", ...chosenSpan(params, series).span, groupBy: name, top: SUGGESTIONS };
    // The field takes any text, so it still works if the suggestions fail.
    const reply = await getRollups(series, query).catch(() => ({ buckets: [] }));
    const known = new Set(reply.buckets.map(({ group }) => group?.[name]));
    if (name === names.value)
      fill(
        values,
        [...known].map((value) => value && h("option", { value })),
      );
  }
  names.addEventListener("change", suggest);
  suggest();
  ask(
    {
      title: "Filter",
      action: "Apply",
      submit: ({ name, value, missing }) => go(filterHref(params, missing ? name : `${name}:${value}`)),
    },
    field("Field", names),
    field("Value", input("value", { list: values.id, autofocus: true }), "Two filters on one field show both values."),
    values,
    checkbox("missing", "Events that lack this field, instead"),
  );
}

/** A button that adds a filter, and a chip that removes each one. @param {wire.Series} series @param {URLSearchParams} params */
export function filterControls(series, params) {
  const filters = params.getAll("filter");
  const chips = filters.map((filter) => {
    const [name, ...value] = filter.split(":");
    return h(
      "a",
      {
        class: "chip",
        title: "Remove this filter",
        href: hrefWith({ filter: filters.filter((other) => other !== filter) }),
      },
      h(
        "span",
        {},
        userText(name),
        value.length ? [" is ", h("b", {}, userText(value.join(":") || "empty"))] : " is not set",
      ),
      icon("close"),
    );
  });
  const add = h(
    "button",
    { type: "button", "data-key": "filter", onclick: () => askForFilter(series, params) },
    "Filter",
  );
  return [Boolean(series.groupBy?.length) && add, chips];
}
