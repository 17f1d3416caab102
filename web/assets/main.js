// Shows the view that the URL names, and keeps it live.

import { ApiError } from "./lib/api.js";
import { byId, fill, h } from "./lib/dom.js";
import { keepLive, showConnected, showTrouble, sleep } from "./lib/live.js";
import { currentParams, href, onNavigate } from "./lib/route.js";
import { emptyState } from "./ui/controls.js";
import { offerToForgetKey } from "./ui/key.js";
import { auditsView } from "./views/audits.js";
import { operationsView } from "./views/operations.js";
import { overviewView } from "./views/overview.js";
import { seriesView } from "./views/series.js";

const RETRY_MS = 2000;
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let visit = new AbortController();

/** @param {URLSearchParams} params @param {AbortSignal} signal @returns {Promise<View>} */
function buildView(params, signal) {
  if (params.get("page") === "audits") return auditsView(params, signal);
  if (params.get("page") === "operations") return operationsView(signal);
  return params.get("series") ? seriesView(params, signal) : overviewView(params, signal);
}

/** @param {string} page */
function markSection(page) {
  for (const link of document.querySelectorAll("[data-page]")) {
    link.ariaCurrent = link.getAttribute("data-page") === page ? "page" : null;
  }
}

/** @param {string} title @param {HTMLElement} element */
function present(title, element) {
  const elsewhere = document.title !== `${title} · rollupd`;
  document.title = `${title} · rollupd`;
  fill(main, element);
  main.ariaBusy = "false";
  if (elsewhere) scrollTo(0, 0);
}

// The old view stays, dimmed, until the new one has its data: nothing flashes or jumps.
async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const params = currentParams();
  markSection(params.get("page") ?? "series");
  main.ariaBusy = "true";
  // A question belongs to the view that asked it. Only the key prompt stays.
  for (const dialog of document.querySelectorAll("dialog")) if (!dialog.hasAttribute("closedby")) dialog.close();
  while (!signal.aborted) {
    try {
      const view = await buildView(params, signal);
      if (signal.aborted) return;
      present(view.title, view.element);
      showConnected();
      return keepLive(view.refresh, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError && error.passing)) return showFailure(error);
      showTrouble(error);
      await sleep(RETRY_MS);
    }
  }
}

/** @param {unknown} error */
function showFailure(error) {
  showConnected();
  const reason = error instanceof Error ? error.message : String(error);
  present("Not shown", emptyState("This view cannot be shown", reason, h("a", { href: href({}) }, "See all series")));
  if (!(error instanceof ApiError)) throw error;
}

offerToForgetKey(byId("forget-key"));
onNavigate(show);
show();
