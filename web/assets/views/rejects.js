// Events that a worker could not count, and trying them again.

import { get, send, seriesPath } from "../lib/api.js";
import { fill, h, painter, userText } from "../lib/dom.js";
import { exactText, plural } from "../lib/numbers.js";
import { inZone, momentText } from "../lib/time.js";
import { card, emptyState, notice, pager, table } from "../ui/controls.js";
import { actionButton } from "../ui/forms.js";

/** @param {TabContext} context @returns {Promise<Tab>} */
export async function rejectsTab({ series, params, signal }) {
  const [outcome, list] = [h("div"), h("div")];
  const paint = painter(list);

  /** @param {number[]} [ids] */
  async function retry(ids) {
    const { retried, rejected } = await send("POST", seriesPath(series, "/rejects/retry"), { ids });
    const rest = rejected ? `${exactText(rejected)} still cannot be counted.` : "None was rejected this time.";
    fill(outcome, notice(rejected ? "warn" : "good", `Tried ${plural(retried, "event")} again. ${rest}`));
    await refresh();
  }

  /** @param {wire.Reject[]} rejects */
  const rejectTable = (rejects) =>
    table(rejects, [
      ["Arrived", ({ arrivedAt }) => momentText(inZone(Date.parse(arrivedAt), series.timezone))],
      ["Reason", ({ error }) => userText(error), "wrap"],
      [
        "Event",
        ({ event, messageId }) => h("code", {}, userText(event ? JSON.stringify(event) : (messageId ?? "lost"))),
        "wrap",
      ],
      [
        actionButton("Retry all", () => retry()),
        ({ id, event }) => Boolean(event) && actionButton("Retry", () => retry([id]), `retry-${id}`),
        "number",
      ],
    ]);

  async function refresh() {
    /** @type {{rejects: wire.Reject[] | null, next?: string}} */
    const { rejects, next } = await get(
      seriesPath(series, "/rejects"),
      { limit: "100", cursor: params.get("cursor") },
      signal,
    );
    paint(rejects?.length ? rejectTable(rejects) : emptyState("Nothing is waiting here"), pager(params, next));
  }

  await refresh();
  const lead = "Events that were accepted but could not be counted. Mend the cause under Settings, then retry them.";
  return { element: h("div", {}, outcome, card("Rejects", lead, list)), refresh };
}
