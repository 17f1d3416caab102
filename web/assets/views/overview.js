// Every series as a card, a page at a time.

import { get } from "../lib/api.js";
import { fill, h, painter } from "../lib/dom.js";
import { showTrouble } from "../lib/live.js";
import { plural } from "../lib/numbers.js";
import { hrefWith } from "../lib/route.js";
import { emptyState, pageHeading, pager, staleNotice } from "../ui/controls.js";
import { input } from "../ui/forms.js";
import { SeriesCard } from "./series-card.js";
import { welcome } from "./welcome.js";

const PAGE_SIZE = "60";
const TYPING_PAUSE_MS = 120;

/** @param {URLSearchParams} params @param {AbortSignal} signal @returns {Promise<View>} */
export async function overviewView(params, signal) {
  const search = input("search", {
    type: "search",
    placeholder: "Search series",
    "aria-label": "Search series",
    value: params.get("search"),
  });
  const [count, notices, grid, footer] = [h("span"), h("div"), h("div", { class: "series-grid" }), h("div")];
  const [paintNotices, paintFooter] = [painter(notices), painter(footer)];
  const listing = h("div", {}, pageHeading("Series", [count], search), notices, grid, footer);
  const greeting = h("div");
  /** @type {SeriesCard[]} */
  let cards = [];

  // A card asks for its sparkline only while it is in view.
  const viewport = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries)
        cards
          .find(({ element }) => element === target)
          ?.setVisible(isIntersecting)
          .catch(report);
    },
    { rootMargin: "120px" },
  );
  signal.addEventListener("abort", () => viewport.disconnect());

  /** @param {import("../lib/api.js").ApiError} error */
  function report(error) {
    if (!signal.aborted) showTrouble(error);
  }

  /** @param {wire.Series[]} list */
  function arrange(list) {
    const known = new Map(cards.map((card) => [card.series.signCode, card]));
    const next = list.map((series) => known.get(series.signCode) ?? new SeriesCard(series, signal));
    if (next.length === cards.length && next.every((card, index) => card === cards[index])) return;
    cards = next;
    fill(
      grid,
      cards.map(({ element }) => element),
    );
    viewport.disconnect();
    for (const { element } of cards) viewport.observe(element);
  }

  async function refresh() {
    const text = search.value;
    /** @type {wire.SeriesList} */
    const list = await get("series", { search: text || null, limit: PAGE_SIZE, cursor: params.get("cursor") }, signal);
    if (text !== search.value) return;
    greeting.hidden = list.total > 0 || text !== "";
    listing.hidden = !greeting.hidden;
    // Only after a reply is it known whether the command needs a key.
    if (!greeting.hasChildNodes()) fill(greeting, welcome());
    count.textContent = text ? plural(list.total, "match", "matches") : plural(list.total, "series", "series");
    paintNotices(list.series.some(({ stale }) => stale) && staleNotice());
    paintFooter(
      list.total
        ? pager(params, list.next)
        : emptyState("No series matches", "The search looks in signCodes and titles."),
    );
    arrange(list.series);
    await Promise.all(cards.map((card, index) => card.update(list.series[index])));
  }

  let typing = 0;
  search.addEventListener("input", () => {
    params.delete("cursor");
    history.replaceState(null, "", hrefWith({ search: search.value || null }));
    clearTimeout(typing);
    typing = setTimeout(() => refresh().catch(report), TYPING_PAUSE_MS);
  });

  await refresh();
  return { title: "Series", element: h("div", {}, greeting, listing), refresh };
}
