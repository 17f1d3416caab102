// Editing a series, with a preview of its transform, and deleting it.

import { LOGIC_TYPES } from "../chart/statistics.js";
import { ApiError, send, seriesPath } from "../lib/api.js";
import { fill, h, userText } from "../lib/dom.js";
import { exactText, plural } from "../lib/numbers.js";
import { go, href } from "../lib/route.js";
import { card, pairs, table } from "../ui/controls.js";
import { actionButton, ask, errorText, field, form, input } from "../ui/forms.js";

const TYPING_PAUSE_MS = 250;
const PREVIEW_ROWS = 8;

/** @type {[name: keyof wire.Series, label: string, hint: string][]} */
const FIELDS = [
  ["title", "Title", "Shown in place of the signCode."],
  ["unit", "Unit", "Such as EUR or kWh."],
  ["timezone", "Time zone", "Days and months follow its calendar."],
  ["logicType", "Logic", "Which statistic is the series' value."],
  ["groupBy", "Group by", "Field names, separated by commas."],
  ["uniqueField", "Unique field", "What the unique logic counts."],
  ["timeShift", "Time shift", "-10m for readings stamped at their interval's end."],
  ["anchor", "Anchor", "2025-01-01T06:00 for days that start at 06:00."],
  ["dedupWindow", "Dedup window", "How long a repeat is dropped whatever its timestamp. Empty means for good."],
  ["slice", "Slice", "How long to gather before counting, such as 1s."],
  ["rateLimit", "Rate limit", "Events a second. Empty is no limit."],
];

/** A field of the definition as the form shows it. @param {wire.Series} series @param {string} name */
function textOf(series, name) {
  return [series[/** @type {keyof wire.Series} */ (name)] ?? []].flat().join(", ");
}

/** Only what was edited is sent, so another's change to another field stands. @param {wire.Series} series @param {Record<string, string>} values */
function patchOf(series, values) {
  const edited = Object.entries(values).filter(([name, text]) => text !== textOf(series, name));
  /** @type {Record<string, unknown>} */
  const patch = Object.fromEntries(edited.map(([name, text]) => [name, text.trim()]));
  if ("groupBy" in patch)
    patch.groupBy = values.groupBy
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
  if ("rateLimit" in patch) patch.rateLimit = Number(values.rateLimit);
  return patch;
}

/** @param {wire.PreviewRow[] | null} rows */
function previewTable(rows) {
  if (!rows?.length) return h("p", { class: "muted" }, "There are no events to try it on yet.");
  // Failures come first: they are what the preview is for.
  const shown = rows.toSorted((a, b) => Number(!a.error) - Number(!b.error)).slice(0, PREVIEW_ROWS);
  return table(shown, [
    ["Recent event", ({ event }) => h("code", {}, userText(event.messageId))],
    ["Fields", ({ event }) => pairs(event.fields), "wrap"],
    ["Value", ({ event }) => userText(event.value ?? "–"), "number"],
    [
      "Would count as",
      ({ result, error }) => (error ? errorText(error) : h("b", {}, exactText(result ?? "–"))),
      "number",
    ],
  ]);
}

/** @param {wire.Series} series */
function transformEditor(series) {
  const editor = h(
    "textarea",
    { name: "transferFunction", rows: 2, spellcheck: "false", placeholder: 'unit == "KB" ? value * 1000 : value' },
    series.transferFunction,
  );
  const preview = h("div", { class: "preview wide" });
  async function showPreview() {
    const source = editor.value;
    if (!source.trim()) return fill(preview);
    const content = await send("POST", seriesPath(series, "/preview"), { transferFunction: source }).then(
      ({ events }) => previewTable(events),
      errorText,
    );
    if (source === editor.value) fill(preview, content);
  }
  let typing = 0;
  editor.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(showPreview, TYPING_PAUSE_MS);
  });
  showPreview();
  return [
    h(
      "div",
      { class: "wide" },
      field(
        "Transform",
        editor,
        "An expression over the event's fields that gives the value to count. It is tried on recent events as you type.",
      ),
    ),
    preview,
  ];
}

/** @param {wire.Series} series @param {Record<string, unknown>} patch */
function askToRebuild(series, patch) {
  const submit = async () => {
    await send("PUT", seriesPath(series), patch, { rebuild: "true" });
    go(href({ series: series.signCode }));
  };
  ask(
    { title: "This changes existing totals", action: "Rebuild", submit },
    h(
      "p",
      {},
      `Every bucket is computed again from the ledger's ${plural(series.counted, "event")}. New events keep arriving meanwhile, and issued statements stay as they are.`,
    ),
  );
}

/** @param {wire.Series} series */
function askToDelete(series) {
  /** @type {import("../ui/forms.js").Submit} */
  const submit = async ({ confirmation }) => {
    if (confirmation !== series.signCode) throw new Error("That is not this series' signCode.");
    await send("DELETE", seriesPath(series));
    go(href({}));
  };
  ask(
    { title: "Delete this series?", action: "Delete", danger: true, submit },
    h(
      "p",
      {},
      "Its events and totals are removed for good. To confirm, type ",
      h("code", {}, userText(series.signCode)),
      ".",
    ),
    field("signCode", input("confirmation", { required: true })),
  );
}

/** @param {string} name @param {string[]} values */
function suggestions(name, values) {
  return h(
    "datalist",
    { id: `${name}-values` },
    values.map((value) => h("option", { value })),
  );
}

/** @param {TabContext} context @returns {Tab} */
export function settingsTab({ series }) {
  /** @type {import("../ui/forms.js").Submit} */
  const submit = async (values) => {
    const patch = patchOf(series, values);
    try {
      series = await send("PUT", seriesPath(series), patch);
      return "Saved.";
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      askToRebuild(series, patch);
    }
  };
  /** @type {Record<string, import("../lib/dom.js").Attributes>} */
  const special = {
    timezone: { list: "timezone-values" },
    logicType: { list: "logicType-values" },
    rateLimit: { type: "number", min: 0, step: "any" },
  };
  const editor = form(
    { action: "Save", style: "settings", submit },
    FIELDS.map(([name, label, hint]) =>
      field(label, input(name, { value: textOf(series, name), ...special[name] }), hint),
    ),
    suggestions("timezone", ["UTC", ...Intl.supportedValuesOf("timeZone")]),
    suggestions("logicType", LOGIC_TYPES),
    transformEditor(series),
  );
  const removal = card(
    "Delete",
    "Removes the series with its events and totals.",
    actionButton("Delete series…", () => askToDelete(series)),
  );
  return {
    element: h(
      "div",
      {},
      card("Definition", "A change that would alter existing totals asks before it rebuilds them.", editor),
      removal,
    ),
  };
}
