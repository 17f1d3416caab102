// Small pieces that many views share.

import { h, svg, userText } from "../lib/dom.js";
import { briefText, exactText } from "../lib/numbers.js";
import { go, hrefWith } from "../lib/route.js";

const ICONS = {
  earlier: "M10 3 5 8l5 5",
  later: "m6 3 5 5-5 5",
  widen: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0Zm-1.2 3.3L14 14M5 7h4",
  close: "m4.5 4.5 7 7m0-7-7 7",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

/** @typedef {{label: Child, key: string, href: string, current?: boolean, disabled?: string | false}} Choice */

/** A row of links, one of them current. `disabled` gives the reason. @param {string} style @param {string} label @param {Choice[]} choices */
export function choiceLinks(style, label, choices) {
  const links = choices.map(({ label, key, href, current, disabled }) =>
    disabled
      ? h("span", { title: disabled, "aria-disabled": "true" }, label)
      : h("a", { href, "data-key": key, "aria-current": current && "true" }, label),
  );
  return h("nav", { class: style, "aria-label": label }, links);
}

/** @param {import("../lib/dom.js").Attributes} attributes @param {[value: string, label: string][]} options @param {string} [chosen] */
export function select(attributes, options, chosen) {
  return h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** A select that sets one parameter of the URL. @param {string} name @param {string} label @param {[string, string][]} options @param {string} chosen */
export function paramSelect(name, label, options, chosen) {
  const control = select({ "aria-label": label, "data-key": name }, options, chosen);
  control.addEventListener("change", () => go(hrefWith({ [name]: control.value || null })));
  return control;
}

/** A decimal, rounded if it is long, with every digit in its tooltip. @param {string | null | undefined} decimal */
export function figure(decimal) {
  return decimal == null ? "–" : h("span", { title: exactText(decimal) }, briefText(decimal));
}

/** A large figure under its label. @param {Child} label @param {Child} value @param {Child} [note] */
export function tileContent(label, value, note) {
  return [h("span", { class: "label" }, label), h("strong", {}, value), h("small", {}, note)];
}

/** @param {"good" | "warn" | "bad" | "plain"} tone @param {string} text */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {"good" | "warn" | "bad"} tone @param {Child[]} content */
export function notice(tone, ...content) {
  return h("div", { class: `notice ${tone}`, role: "status" }, content);
}

export function staleNotice() {
  return notice("warn", "Redis is down, so these figures come from SQL and may lack the newest events.");
}

/** @param {string} heading @param {Child[]} paragraphs */
export function emptyState(heading, ...paragraphs) {
  return h(
    "div",
    { class: "empty" },
    h("h2", {}, heading),
    paragraphs.map((text) => h("p", {}, text)),
  );
}

/** @param {Child} heading @param {Child} lead @param {Child[]} content */
export function card(heading, lead, ...content) {
  const header = h("header", {}, h("h2", {}, heading), lead && h("p", { class: "muted" }, lead));
  return h("section", { class: "card" }, header, content);
}

/** @param {string} title @param {Child[]} facts @param {Child} [aside] */
export function pageHeading(title, facts, aside) {
  const lead = h(
    "p",
    { class: "muted" },
    facts.map((fact) => fact && h("span", { class: "fact" }, fact)),
  );
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, userText(title)), lead), aside);
}

/**
 * @template Row
 * @typedef {[heading: Child, cell: (row: Row) => Child, style?: "number" | "wrap"]} Column
 */

/** @template Row @param {Row[]} rows @param {Column<Row>[]} columns */
export function table(rows, columns) {
  const head = h(
    "tr",
    {},
    columns.map(([heading, , style]) => h("th", { scope: "col", class: style }, heading)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map(([, cell, style]) => h("td", { class: style }, cell(row))),
    ),
  );
  return h("div", { class: "scroller" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** Links to the next and the first page of a list. @param {URLSearchParams} params @param {string | undefined} next */
export function pager(params, next) {
  const links = [
    params.has("cursor") && h("a", { class: "button", href: hrefWith({}), "data-key": "first" }, "First page"),
    next && h("a", { class: "button", href: hrefWith({ cursor: next }), "data-key": "next" }, "Next page"),
  ];
  return links.some(Boolean) && h("nav", { class: "pager", "aria-label": "Pages" }, links);
}

/** Names and values side by side: a group, or an event's fields. @param {Record<string, unknown>} [values] */
export function pairs(values = {}) {
  return Object.entries(values).map(([name, value]) => [
    h(
      "span",
      { class: "pair" },
      h("bdi", { class: "muted" }, name),
      " ",
      userText(typeof value === "string" ? value : JSON.stringify(value)),
    ),
    " ",
  ]);
}
