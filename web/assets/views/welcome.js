// What a server with no series shows.

import { h } from "../lib/dom.js";
import { actionButton } from "../ui/forms.js";
import { storedKey } from "../ui/key.js";

/** @param {string} text */
function shellQuote(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export function welcome() {
  const keyed = storedKey() !== null;
  const event = { messageId: `order-${Date.now().toString(36)}`, signCode: "orders", value: 12.5 };
  const command = [
    // -g keeps curl from reading the brackets of an IPv6 address as a pattern.
    `curl ${location.hostname.includes("[") ? "-g " : ""}${shellQuote(new URL("v1/events", location.href).href)}`,
    ...(keyed ? ['-H "Authorization: Bearer $ROLLUPD_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${shellQuote(JSON.stringify(event))}`,
  ].join(" \\\n  ");
  const copy = actionButton("Copy", async () => {
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  });
  return h(
    "section",
    { class: "card welcome" },
    h("h1", {}, "Send your first event"),
    h("p", { class: "muted" }, "A series is created by its first event. Run this, and it appears here."),
    h("div", { class: "command" }, h("pre", {}, command), isSecureContext && copy),
    keyed && h("p", { class: "muted" }, "Set ", h("code", {}, "ROLLUPD_KEY"), " to an ingest or admin key first."),
    h(
      "p",
      { class: "muted" },
      "Run it twice and it still counts once. To load a file, use ",
      h("code", {}, "rollupd import FILE"),
      ". To look around with made-up data, start ",
      h("code", {}, "rollupd serve --demo"),
      ".",
    ),
  );
}
