// Keeps a view current, and says plainly when it cannot.

import { ApiError } from "./api.js";
import { byId } from "./dom.js";

const PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 15_000;
// A costly view rests this many times as long as it took, so an open page stays a small load on the server.
const REST_FACTOR = 10;

/** @type {Date | undefined} */
let freshAt;

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function showConnected() {
  freshAt = new Date();
  byId("trouble").hidden = true;
  byId("pulse").hidden = false;
}

/** @param {ApiError} error */
export function showTrouble(error) {
  const reason = error.message.replace(/\.?$/, ".");
  const age = freshAt ? ` What you see is from ${freshAt.toLocaleTimeString("en-GB")}.` : "";
  const text = `${reason}${age} Trying again…`;
  // Setting the same text again would have a screen reader repeat it.
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
  byId("trouble").hidden = false;
  byId("pulse").hidden = true;
}

/** Calls refresh, one call at a time, while the tab is visible. @param {() => Promise<void>} refresh @param {AbortSignal} signal */
export async function keepLive(refresh, signal) {
  let pause = PAUSE_MS;
  for (await sleep(pause); !signal.aborted; await sleep(pause)) {
    if (document.hidden) continue;
    const began = performance.now();
    try {
      await refresh();
      showConnected();
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      showTrouble(error);
    }
    pause = Math.min(LONGEST_PAUSE_MS, Math.max(PAUSE_MS, REST_FACTOR * (performance.now() - began)));
  }
}

/**
 * Text that changes whenever a series' figures may have. The minute is part of it because the clock opens new buckets,
 * and an audit repairs old ones, without moving a counter.
 * @param {wire.Series} series
 */
export function versionOf(series) {
  return JSON.stringify([series, Math.floor(Date.now() / 60_000)]);
}
