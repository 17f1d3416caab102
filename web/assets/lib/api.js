// Calls the HTTP API. Paths are relative, so the page also works under a proxy's path prefix.

import { askForKey, storedKey } from "../ui/key.js";
import { queryString } from "./route.js";

const READ_TIMEOUT_MS = 30_000;

/** A refusal by the server, or with status 0, no answer at all. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message @param {string} [field] */
  constructor(status, message, field) {
    super(message);
    this.status = status;
    this.field = field;
  }

  /** Whether the same call may succeed later. */
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, "The server cannot be reached.");
}

/** @param {Response} response */
async function refusal(response) {
  // A proxy in front of the server answers with pages of its own.
  const problem = await response.json().catch(() => ({}));
  return new ApiError(response.status, problem.detail ?? `The server answered ${response.status}.`, problem.field);
}

/** @param {string} path @param {Query} query @param {RequestInit} init */
async function call(path, query, init) {
  for (;;) {
    const key = storedKey();
    const headers = new Headers(init.body ? { "Content-Type": "application/json" } : {});
    if (key) headers.set("Authorization", `Bearer ${key}`);
    // Only calls that belong to a view time out: an audit or a download may rightly take long.
    const signal = init.signal && AbortSignal.any([init.signal, AbortSignal.timeout(READ_TIMEOUT_MS)]);
    const address = `v1/${path}${queryString(query)}`;
    const response = await fetch(address, { ...init, headers, signal, cache: "no-store" }).catch(unreachable);
    if (response.ok) return response;
    const error = await refusal(response);
    if (response.status !== 401) throw error;
    if (key === storedKey()) await askForKey(key !== null);
  }
}

/**
 * Keeps the digits of a number that a double cannot hold, for JSON.stringify to give back.
 * @param {string} _name @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_name, value, context) {
  const source = typeof value === "number" && context?.source;
  return source && source !== String(value) ? JSON.rawJSON(source) : value;
}

/** @param {Response} response */
async function parse(response) {
  const text = await response.text().catch(unreachable);
  // Only events hold users' own numbers, and a reviver would slow a large rollups reply severalfold.
  const holdsEvents = /\/(events|rejects|preview)$/.test(new URL(response.url).pathname);
  return text ? JSON.parse(text, holdsEvents ? keepDigits : undefined) : undefined;
}

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function get(path, query, signal) {
  return parse(await call(path, query, { signal }));
}

/** @param {string} method @param {string} path @param {unknown} [body] @param {Query} [query] @returns {Promise<any>} */
export async function send(method, path, body, query = {}) {
  return parse(await call(path, query, { method, body: JSON.stringify(body) }));
}

/** Saves a reply as a file. A plain link would not carry the key. @param {string} path @param {Query} query @param {string} name */
export async function download(path, query, name) {
  const response = await call(path, query, {});
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob().catch(unreachable));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @param {{signCode: string}} series @param {string} [rest] */
export function seriesPath({ signCode }, rest = "") {
  return `series/${encodeURIComponent(signCode)}${rest}`;
}

/** Reads every page of a rollups reply. @param {wire.Series} series @param {Query} query @param {AbortSignal} [signal] */
export async function getRollups(series, query, signal) {
  const path = seriesPath(series, "/rollups");
  /** @type {wire.Rollups} */
  const reply = await get(path, query, signal);
  while (reply.next) {
    /** @type {wire.Rollups} */
    const page = await get(path, { ...query, cursor: reply.next }, signal);
    reply.buckets = reply.buckets.concat(page.buckets);
    reply.next = page.next;
  }
  return reply;
}
