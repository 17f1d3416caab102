// The API key: asked for on a 401, and kept for this tab unless the user wants it remembered.

import { byId, h } from "../lib/dom.js";
import { ask, checkbox, errorText, field, input } from "./forms.js";

const ITEM = "rollupd.key.v1";

/** @type {Promise<void> | undefined} */
let asking;

export function storedKey() {
  return sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM);
}

function forgetKey() {
  sessionStorage.removeItem(ITEM);
  localStorage.removeItem(ITEM);
}

/** @param {HTMLElement} button */
export function offerToForgetKey(button) {
  button.hidden = storedKey() === null;
  button.addEventListener("click", () => {
    forgetKey();
    location.reload();
  });
}

/** Resolves once the prompt closes. Calls that fail together share one prompt. @param {boolean} refused */
export function askForKey(refused) {
  asking ??= new Promise((resolve) => {
    forgetKey();
    byId("forget-key").hidden = true;
    const dialog = ask(
      { title: "This server needs a key", action: "Continue", submit: keepKey, required: true },
      h(
        "p",
        {},
        refused
          ? errorText("The server does not know that key.")
          : "A read key shows the charts. An admin key can also change things.",
      ),
      // A header can carry only these characters.
      field(
        "API key",
        input("key", { type: "password", required: true, pattern: "[ -~]+", title: "A key is plain ASCII." }),
      ),
      checkbox("remember", "Remember it on this device"),
    );
    dialog.addEventListener("close", () => {
      asking = undefined;
      resolve();
    });
  });
  return asking;
}

/** @param {Record<string, string>} values */
function keepKey({ key, remember }) {
  (remember ? localStorage : sessionStorage).setItem(ITEM, key.trim());
  byId("forget-key").hidden = false;
}
