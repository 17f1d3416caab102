// Months whose totals were saved for billing, with what has changed since.

import { download, get, send, seriesPath } from "../lib/api.js";
import { h, painter, userText } from "../lib/dom.js";
import { exactText, plural } from "../lib/numbers.js";
import { go, hrefWith } from "../lib/route.js";
import { inZone, momentText, monthStart, monthText } from "../lib/time.js";
import { badge, card, pairs, table } from "../ui/controls.js";
import { actionButton, field, form, input } from "../ui/forms.js";

// A statement can have a line for each of many thousand customers; the CSV has them all.
const MOST_LINES = 200;

/** @param {string | number} change */
function signed(change) {
  return (Number(change) > 0 ? "+" : "") + exactText(change);
}

/** @param {{group?: wire.Group, value: string | null, count: number}[]} lines @param {(figure: string | number) => string} text */
function lineTable(lines, text) {
  return [
    table(lines.slice(0, MOST_LINES), [
      ["Group", ({ group }) => (group ? pairs(group) : "Total"), "wrap"],
      ["Value", ({ value }) => text(value ?? "–"), "number"],
      ["Events", ({ count }) => text(count), "number"],
    ]),
    lines.length > MOST_LINES && h("p", { class: "muted" }, `The CSV has all ${plural(lines.length, "line")}.`),
  ];
}

/** @param {wire.Statement} statement */
function summary({ period, from = "", to = "", filter = [], unit, total, adjustments }) {
  const title = period ? monthText(period) : `${momentText(from)} to ${momentText(to)}`;
  return h(
    "div",
    { class: "summary" },
    h(
      "h2",
      {},
      title,
      filter.map((term) => [" · ", userText(term)]),
    ),
    Boolean(adjustments?.length) && badge("warn", "changed since"),
    h("b", {}, exactText(total.value ?? "–"), unit && [" ", userText(unit)]),
  );
}

/** @param {wire.Statement} head */
function statementLink(head) {
  return h("a", { class: "card statement", href: hrefWith({ period: head.id }), "data-key": head.id }, summary(head));
}

/** @param {wire.Series} series @param {wire.Statement} statement */
function statementPanel(series, statement) {
  const { id, issuedAt, total, lines, adjustments } = statement;
  const save = () =>
    download(seriesPath(series, `/statements/${id}`), { format: "csv" }, `${series.signCode}-${id}.csv`);
  return h(
    "section",
    { class: "card statement" },
    summary(statement),
    h(
      "div",
      { class: "toolbar" },
      h("span", { class: "muted" }, `Issued ${momentText(inZone(Date.parse(issuedAt), series.timezone))}`),
      actionButton("CSV", save, `csv-${id}`),
    ),
    adjustments?.length
      ? [h("h3", {}, "Adjustments since"), lineTable(adjustments, signed), h("h3", {}, "As issued")]
      : null,
    lineTable([total, ...(lines ?? []).filter(({ group }) => group)], exactText),
  );
}

/** @param {TabContext} context @returns {Promise<Tab>} */
export async function statementsTab({ series, params, signal }) {
  const list = h("div");
  const paint = painter(list);
  async function refresh() {
    /** @type {{statements: wire.Statement[] | null}} */
    const { statements } = await get(seriesPath(series, "/statements"), {}, signal);
    if (!statements?.length) return paint();
    // The list has totals only: lines and adjustments are read for the one that is open.
    const open = statements.find(({ id }) => id === params.get("period")) ?? statements[0];
    const whole = await get(seriesPath(series, `/statements/${open.id}`), {}, signal);
    paint(statements.map((head) => (head === open ? statementPanel(series, whole) : statementLink(head))));
  }
  /** @type {import("../ui/forms.js").Submit} */
  const submit = async ({ period }) => {
    await send("POST", seriesPath(series, "/statements"), { period });
    go(hrefWith({ period }));
  };

  await refresh();
  const lastMonth = monthStart(inZone(Date.now(), series.timezone), -1).slice(0, 7);
  const month = field(
    "Month",
    input("period", { type: "month", required: true, value: lastMonth, placeholder: "YYYY-MM" }),
  );
  const lead =
    "A statement saves a month's totals for good. What arrives or is voided later shows beside it as an adjustment.";
  return {
    element: h(
      "div",
      {},
      card("Statements", lead, form({ action: "Issue statement", style: "inline", submit }, month)),
      list,
    ),
    refresh,
  };
}
