// A series' alerts, and the webhooks that every alert is sent to.

import { ApiError, get, send } from "../lib/api.js";
import { h, painter, userText } from "../lib/dom.js";
import { exactText } from "../lib/numbers.js";
import { agoText } from "../lib/time.js";
import { card, pairs, select, table } from "../ui/controls.js";
import { actionButton, checkbox, field, form, input } from "../ui/forms.js";

/** @param {wire.Alert} alert */
function ruleText({ silentFor, granularity, above, below, perGroup, group }) {
  if (silentFor) return `No event arrives for ${silentFor}`;
  const subject =
    perGroup || group ? `A group's ${granularity}` : granularity === "hour" ? "An hour" : `A ${granularity}`;
  return [`${subject} is ${above ? "above" : "below"} ${exactText(above ?? below ?? "")} `, pairs(group)];
}

/** @param {wire.Series} series @param {() => Promise<void>} added */
function alertForm(series, added) {
  const kind = select({ name: "kind" }, [
    ["above", "Value is above"],
    ["below", "Value is below"],
    ["silentFor", "Silent for"],
  ]);
  const limit = input("limit", { required: true, placeholder: "1000" });
  const thresholdOnly = [
    field(
      "In one",
      select(
        { name: "granularity" },
        [
          ["hour", "Hour"],
          ["day", "Day"],
          ["month", "Month"],
        ],
        "day",
      ),
    ),
    ...(series.groupBy?.length ? [checkbox("perGroup", "For each group")] : []),
  ];
  kind.addEventListener("change", () => {
    limit.placeholder = kind.value === "silentFor" ? "30m" : "1000";
    for (const control of thresholdOnly) control.hidden = kind.value === "silentFor";
  });
  /** @type {import("../ui/forms.js").Submit} */
  const submit = async ({ granularity, perGroup }) => {
    const threshold = kind.value !== "silentFor" && { granularity, perGroup: Boolean(perGroup) };
    await send("POST", "alerts", { signCode: series.signCode, [kind.value]: limit.value.trim(), ...threshold });
    limit.value = "";
    await added();
  };
  return form(
    { action: "Add alert", style: "inline", submit },
    field("When", kind),
    field("Limit", limit),
    thresholdOnly,
  );
}

/** @param {() => Promise<void>} added */
function webhookForm(added) {
  const address = input("url", {
    type: "url",
    required: true,
    placeholder: "https://example.com/hooks/rollupd",
    size: 36,
  });
  const submit = async () => {
    /** @type {wire.Webhook} */
    const { secret } = await send("POST", "webhooks", { url: address.value });
    address.value = "";
    await added();
    return ["Deliveries are signed with ", h("code", {}, secret), ". Keep it now: it is shown only once."];
  };
  return form({ action: "Add webhook", style: "inline", submit }, field("URL", address));
}

/** @param {TabContext} context @returns {Promise<Tab>} */
export async function alertsTab({ series, signal }) {
  const [rules, receivers] = [h("div"), h("div")];
  const [paintRules, paintReceivers] = [painter(rules), painter(receivers)];

  /** @param {string} path */
  const removeButton = (path) => actionButton("Remove", () => send("DELETE", path).then(refresh), path);

  async function showAlerts() {
    /** @type {{alerts: wire.Alert[] | null}} */
    const { alerts } = await get("alerts", { signCode: series.signCode }, signal);
    if (!alerts?.length) return paintRules();
    paintRules(
      table(alerts, [
        ["Rule", ruleText, "wrap"],
        ["Last fired", ({ lastFiredAt }) => (lastFiredAt ? agoText(lastFiredAt) : "Never")],
        [
          h("span", { class: "unseen" }, "Actions"),
          ({ id }) => removeButton(`alerts/${encodeURIComponent(id)}`),
          "number",
        ],
      ]),
    );
  }

  async function showWebhooks() {
    /** @type {{webhooks: wire.Webhook[] | null}} */
    const { webhooks } = await get("webhooks", {}, signal);
    if (!webhooks?.length) return paintReceivers(h("p", {}, "There is no webhook yet, so nobody hears of an alert."));
    paintReceivers(
      table(webhooks, [
        ["URL", ({ url }) => h("code", {}, userText(url)), "wrap"],
        ["Receives", ({ types }) => types?.join(", ") ?? "Everything"],
        [
          h("span", { class: "unseen" }, "Actions"),
          ({ id }) => removeButton(`webhooks/${encodeURIComponent(id)}`),
          "number",
        ],
      ]),
    );
  }

  const webhookCard = card("Webhooks", "Shared by every series.", receivers, webhookForm(refresh));
  /** A key that may see this series' alerts need not be allowed the server's webhooks. @param {unknown} error */
  function hideIfForbidden(error) {
    if (!(error instanceof ApiError && error.status === 403)) throw error;
    webhookCard.hidden = true;
  }

  async function refresh() {
    await Promise.all([showAlerts(), !webhookCard.hidden && showWebhooks().catch(hideIfForbidden)]);
  }

  await refresh();
  const lead = "An alert calls the webhooks when a bucket crosses a limit, or when the series falls silent.";
  return { element: h("div", {}, card("Alerts", lead, rules, alertForm(series, refresh)), webhookCard), refresh };
}
