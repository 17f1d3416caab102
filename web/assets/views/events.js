// The events behind a figure, and voiding one.

import { download, get, send, seriesPath } from "../lib/api.js";
import { h, painter, userText } from "../lib/dom.js";
import { exactText } from "../lib/numbers.js";
import { go, hrefWith } from "../lib/route.js";
import { chosenSpan } from "../lib/span.js";
import { inZone, momentText } from "../lib/time.js";
import { badge, emptyState, pager, pairs, table } from "../ui/controls.js";
import { actionButton, ask, field, input } from "../ui/forms.js";
import { filterControls, rangeControls } from "./range-bar.js";

/** @param {wire.Series} series @param {wire.Event} event */
function askToVoid(series, { messageId }) {
  /** @type {import("../ui/forms.js").Submit} */
  const submit = async ({ reason }) => {
    const reply = await send("POST", seriesPath(series, "/voids"), { messageIds: [messageId], reason });
    if (reply.notFound?.length) throw new Error("The ledger has no event with this id.");
    go();
  };
  ask(
    { title: "Void this event?", action: "Void", danger: true, submit },
    h(
      "p",
      {},
      h("code", {}, userText(messageId)),
      " leaves every total. Its id stays taken, so sending it again counts nothing.",
    ),
    field("Reason", input("reason", { required: true }), "Kept in the ledger."),
  );
}

/** @param {wire.Series} series @param {wire.Event} event */
function stateCell(series, event) {
  if (event.state === "counted")
    return actionButton("Void…", () => askToVoid(series, event), `void-${event.messageId}`);
  return [
    badge(event.state === "voided" ? "bad" : "plain", event.state),
    event.voidReason && [" ", userText(event.voidReason)],
  ];
}

/** @param {wire.Series} series @param {wire.Event[]} events */
function eventTable(series, events) {
  /** @type {import("../ui/controls.js").Column<wire.Event>[]} */
  const counted = [["Counted as", (event) => exactText(event.counted ?? "–"), "number"]];
  const arrival = (/** @type {wire.Event} */ event) => momentText(inZone(Date.parse(event.arrivedAt), series.timezone));
  return table(events, [
    [
      "Time",
      (event) => h("time", { title: `${event.timestamp}, arrived ${arrival(event)}` }, momentText(event.timestamp)),
    ],
    [
      "messageId",
      ({ messageId, revision }) => [
        h(
          "a",
          { href: hrefWith({ id: messageId }), "data-key": `id-${messageId}` },
          h("code", {}, userText(messageId)),
        ),
        Boolean(revision) && [" ", badge("plain", `revision ${JSON.stringify(revision)}`)],
      ],
    ],
    ["Value", ({ value }) => userText(value ?? "–"), "number"],
    ...(events.some((event) => event.counted !== undefined && event.counted !== event.value) ? counted : []),
    ["Fields", ({ fields }) => pairs(fields), "wrap"],
    [h("span", { class: "unseen" }, "State"), (event) => stateCell(series, event), "number"],
  ]);
}

/** @param {string | null} id */
function finder(id) {
  const box = input("id", {
    type: "search",
    placeholder: "Find a messageId",
    "aria-label": "Find a messageId",
    value: id,
  });
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    go(hrefWith({ id: box.value || null }));
  };
  return h("form", { onsubmit }, box);
}

/** @param {TabContext} context @returns {Promise<Tab>} */
export async function eventsTab({ series, params, signal }) {
  const id = params.get("id");
  const [controls, list] = [h("div", { class: "cluster" }), h("section", { class: "card" })];
  const [paintControls, paintList] = [painter(controls), painter(list)];
  const rangeQuery = () => ({ ...chosenSpan(params, series).span, filter: params.getAll("filter") });

  /** @param {wire.Series} current */
  async function refresh(current) {
    series = current;
    const query = id ? { messageId: id } : { ...rangeQuery(), order: "desc", cursor: params.get("cursor") };
    /** @type {{events: wire.Event[] | null, next?: string}} */
    const { events, next } = await get(seriesPath(series, "/events"), query, signal);
    const back = h("a", { class: "button", href: hrefWith({ id: null }) }, "Back to the list");
    paintControls(id ? back : [rangeControls(series, params), filterControls(series, params)]);
    const nothing = id
      ? emptyState("No event has this id", "Ids are compared byte for byte.")
      : emptyState("No events in this range");
    paintList(events?.length ? eventTable(series, events) : nothing, pager(params, next));
  }

  await refresh(series);
  const save = () =>
    download(seriesPath(series, "/events"), { ...rangeQuery(), format: "csv" }, `${series.signCode}-events.csv`);
  const bar = h(
    "div",
    { class: "toolbar" },
    controls,
    h("div", { class: "cluster" }, finder(id), !id && actionButton("CSV", save)),
  );
  return { element: h("div", {}, bar, list), refresh };
}
