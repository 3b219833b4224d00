// The address: a path that names the page, and a query that holds the view of it.

const parts = () => /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];

export const path = () => parts()[1] ?? "";

/** The choices on this page, such as a storey, a channel or a filter. */
export const view = () => Object.fromEntries(new URLSearchParams(parts()[2]));

/** This page's address with some choices changed. An empty one is left out. */
export function linkWith(changes) {
  const kept = Object.entries({ ...view(), ...changes }).filter(([, value]) => value);
  return `#${path() || "/"}${kept.length ? `?${new URLSearchParams(kept)}` : ""}`;
}

/** Back undoes it, unless it is to `replace` the last step, as each letter of a search does. */
export function setView(changes, { replace = false } = {}) {
  if (replace) location.replace(linkWith(changes));
  else location.assign(linkWith(changes));
}

/** A span of Unix time that the address holds under `key`, or null. */
export function spanIn(key) {
  const [from, to] = (view()[key] ?? "").split("_").map(Number);
  return Math.abs(from) < 1e12 && Math.abs(to) < 1e12 && from < to ? [from, to] : null;
}

/** The first zoom is a step for Back to undo; those that follow refine it. */
export function setSpan(key, span) {
  const text = span?.map((time) => time.toFixed(3)).join("_");
  setView({ [key]: text }, { replace: Boolean(span && spanIn(key)) });
}
