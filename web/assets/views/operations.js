// The health of the whole system: backlog, stores, nodes and hot series.

import { get } from "../lib/api.js";
import { h, painter, userText } from "../lib/dom.js";
import { bytesText, exactText, plural } from "../lib/numbers.js";
import { href } from "../lib/route.js";
import { agoText } from "../lib/time.js";
import { badge, card, notice, pageHeading, table, tileContent } from "../ui/controls.js";

const NODE_TONES = /** @type {const} */ ({ alive: "good", draining: "warn", stopped: "warn", vanished: "bad" });

/** @param {wire.Status} status */
function verdict({ stores, problems, drained }) {
  if (!stores.redis.up || !stores.sql.up || problems?.length) return badge("bad", "Needs attention");
  return drained ? badge("good", "Everything is counted and saved") : badge("plain", "Working");
}

/** @param {wire.Node[]} nodes */
function nodeTable(nodes) {
  return table(nodes, [
    ["Node", ({ host, id }) => [userText(host), " ", h("code", { class: "muted" }, id)]],
    ["State", ({ state }) => badge(NODE_TONES[state], state)],
    [
      "Roles",
      ({ roles, working }) =>
        [...roles, ...(working && !roles.includes("worker") ? ["standby worker"] : [])].join(", "),
    ],
    ["Seen", ({ seenAt }) => agoText(seenAt)],
    ["Backlog", ({ backlog }) => exactText(backlog), "number"],
    [
      "Journal",
      ({ journalEvents, journalBytes }) => `${plural(journalEvents, "event")}, ${bytesText(journalBytes)}`,
      "number",
    ],
  ]);
}

/** @param {wire.Status} status */
function report(status) {
  const { version, series, backlog, unsaved, unpublished, stores, nodes, hot, problems } = status;
  /** @type {[string, wire.Store][]} */
  const named = [
    ["Redis", stores.redis],
    ["SQL", stores.sql],
  ];
  const tiles = [
    tileContent("Backlog", exactText(backlog), "accepted, not yet counted"),
    tileContent("Unsaved", exactText(unsaved), "counted, not yet in SQL"),
    tileContent("Unpublished", exactText(unpublished), "rows not yet in group_rollups"),
    ...named.map(([name, { up, kind }]) => tileContent(name, up ? "Up" : h("span", { class: "error" }, "Down"), kind)),
  ];
  const facts = [`rollupd ${version}`, plural(series, "series", "series")];
  return [
    pageHeading("Operations", facts, verdict(status)),
    named.map(([name, { up, error }]) => !up && notice("bad", `${name} is down: ${error}`)),
    problems?.map((problem) => notice("bad", problem)),
    h(
      "section",
      { class: "card chart" },
      h(
        "div",
        { class: "tiles" },
        tiles.map((tile) => h("div", { class: "tile" }, tile)),
      ),
    ),
    card("Nodes", null, nodeTable(nodes ?? [])),
    card(
      "Hot series",
      hot?.length ? "The largest backlogs." : "No series has events waiting.",
      hot?.length
        ? table(hot, [
            [
              "Series",
              ({ signCode }) => h("a", { href: href({ series: signCode }), "data-key": signCode }, userText(signCode)),
            ],
            ["Backlog", ({ backlog }) => exactText(backlog), "number"],
          ])
        : null,
    ),
  ];
}

/** @param {AbortSignal} signal @returns {Promise<View>} */
export async function operationsView(signal) {
  const element = h("div");
  const paint = painter(element);
  const refresh = async () => paint(report(await get("status", {}, signal)));
  await refresh();
  return { title: "Operations", element, refresh };
}
