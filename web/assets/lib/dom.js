// Builds elements. Strings only ever become text nodes or attribute values.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child[]} children @returns {(Node | string)[]} */
function flatten(children) {
  return children.flatMap((child) => (Array.isArray(child) ? flatten(child) : child || []));
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function assemble(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  element.append(...flatten(children));
  return element;
}

/**
 * Makes an HTML element. A function under `onclick` or the like becomes a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return assemble(document.createElement(tag), attributes, children);
}

/**
 * Makes an SVG element.
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return assemble(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's content. The focus moves to the new element with the same `data-key`, so a redraw does not
 * lose a keyboard user's place.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...flatten(children));
  if (!focused) return;
  const key = focused.getAttribute("data-key");
  const heir = focused.isConnected ? focused : key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * Returns a function that fills an element, and leaves it alone, selected text included, if it would look the same.
 * @param {Element} parent
 */
export function painter(parent) {
  let painted = "";
  return (/** @type {Child[]} */ ...children) => {
    const draft = h("div", {}, children);
    if (draft.innerHTML === painted) return;
    painted = draft.innerHTML;
    fill(parent, [...draft.childNodes]);
  };
}

/** Wraps a user's text, so that a right-to-left script does not reorder its neighbours. @param {string} text */
export function userText(text) {
  return h("bdi", {}, text);
}

/** Finds an element of index.html. @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
