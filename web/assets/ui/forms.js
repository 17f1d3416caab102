// Forms and dialogs. Each shows the server's refusal beside what was typed, and keeps the typing.

import { fill, h } from "../lib/dom.js";

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  return h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));
}

/** @param {string} name @param {import("../lib/dom.js").Attributes} [attributes] */
export function input(name, attributes = {}) {
  return h("input", { name, "data-key": name, dir: "auto", autocomplete: "off", spellcheck: "false", ...attributes });
}

/** @param {string} name @param {string} label */
export function checkbox(name, label) {
  return h("label", { class: "check" }, h("input", { type: "checkbox", name }), label);
}

/** @param {unknown} error */
export function errorText(error) {
  return h("span", { class: "error" }, error instanceof Error ? error.message : String(error));
}

/** @typedef {(values: Record<string, string>) => Promise<Child | void> | Child | void} Submit */

/**
 * A form that shows what submit returns or throws.
 * @param {{action: string, submit: Submit, style?: string, danger?: boolean, beside?: Child}} options @param {Child[]} fields
 */
export function form({ action, submit, style, danger, beside }, ...fields) {
  const button = h("button", { class: danger ? "danger" : "primary", "data-key": action }, action);
  const outcome = h("div", { class: "outcome", role: "status" });
  const element = h("form", { class: style }, fields, h("div", { class: "actions" }, beside, button), outcome);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(outcome);
    for (const control of element.elements) control.ariaInvalid = null;
    try {
      const values = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));
      fill(outcome, (await submit(values)) ?? null);
    } catch (error) {
      fill(outcome, errorText(error));
      const culprit = element.elements.namedItem(/** @type {{field?: string}} */ (error).field ?? "");
      if (culprit instanceof HTMLElement) {
        culprit.ariaInvalid = "true";
        culprit.focus();
      }
    } finally {
      element.ariaBusy = "false";
    }
  });
  return element;
}

/** @param {string} title @param {Child[]} content */
function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Opens a form in a dialog, which closes once submit succeeds.
 * @param {{title: string, action: string, submit: Submit, danger?: boolean, required?: boolean}} options @param {Child[]} fields
 */
export function ask({ title, action, submit, danger, required }, ...fields) {
  const cancel = !required && h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  /** @type {Submit} */
  const submitAndClose = async (values) => {
    await submit(values);
    dialog.close();
  };
  const dialog = openDialog(title, form({ action, submit: submitAndClose, danger, beside: cancel }, fields));
  if (required) dialog.setAttribute("closedby", "none");
  return dialog;
}

/** A button that does one thing, and explains a failure in a dialog. @param {string} label @param {() => unknown} act @param {string} [key] */
export function actionButton(label, act, key = label) {
  const button = h("button", { type: "button", "data-key": key }, label);
  button.addEventListener("click", async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    try {
      await act();
    } catch (error) {
      const close = h("button", { onclick: () => dialog.close() }, "Close");
      const dialog = openDialog(
        "That did not work",
        h("p", {}, errorText(error)),
        h("div", { class: "actions" }, close),
      );
    } finally {
      button.ariaBusy = "false";
    }
  });
  return button;
}
