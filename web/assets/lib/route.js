// The query string holds the whole view, so every view can be linked to and Back works.

/** @param {Query} query @param {URLSearchParams} [params] the parameters to start from */
export function queryString(query, params = new URLSearchParams()) {
  for (const [name, value] of Object.entries(query)) {
    params.delete(name);
    for (const one of [value ?? []].flat()) params.append(name, one);
  }
  return `?${params}`;
}

export function currentParams() {
  return new URLSearchParams(location.search);
}

/** The address of a view. @param {Query} query */
export function href(query) {
  return queryString(query);
}

/** The address of this view with some changes. A cursor belongs to the view it came from. @param {Query} changes */
export function hrefWith(changes) {
  return queryString({ cursor: null, ...changes }, currentParams());
}

/** Shows another view, or this one afresh. @param {string} [address] */
export function go(address = location.search) {
  if (new URL(address, location.href).search !== location.search) history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Calls show after Back, Forward, go, or a plain click on a link to a view. @param {() => void} show */
export function onNavigate(show) {
  addEventListener("popstate", show);
  document.addEventListener("click", (event) => {
    const address = event.target instanceof Element && event.target.closest("a[href^='?']")?.getAttribute("href");
    if (!address || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address);
  });
}
