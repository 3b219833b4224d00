// The parts that pages are made of.

import { fixture, h } from "../dom.js";
import { NONE, sentence } from "../format.js";

export const page = (title, ...children) => h("div.page", { "data-title": title }, children);

/** `tools` stand beside the title. */
export const card = (title, tools, ...children) =>
  h(
    "section.card",
    { "aria-label": title, "data-key": title },
    h("header", h("h2", title), h("div.tools", tools)),
    children,
  );

export const columns = (...children) => h("div.columns", children);
export const button = (label, onclick, look) =>
  h("button", { type: "button", onclick, class: look }, label);
export const linkButton = (label, href, attributes = {}) =>
  h("a.button", { href, ...attributes }, label);
export const hint = (...children) => h("p.hint", children);
export const notice = (...children) => h("p.notice", children);
export const list = (items) =>
  items.length > 0 &&
  h(
    "ul.notes",
    items.map((item) => h("li", item)),
  );

/** What is missing, and what to do about it. */
export const empty = (title, advice, ...actions) =>
  h(
    "div.empty",
    title && h("strong", title),
    advice ? h("p", advice) : null,
    h("div.tools", actions),
  );

/** A chart that fails to load must not take the verdict with it. */
export const unloaded = (title, error) =>
  card(title, null, notice(h("strong", "Not loaded. "), sentence(error.message)));

/** `pairs` of a term and its value; those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([term, value]) => Boolean(value) && h("div", h("dt", term), h("dd", value))),
  );

/** On a phone each row becomes a block, and each cell takes its heading along. */
export function table(headings, rows) {
  const cell = (content, place) =>
    h("td", { "data-label": headings[place], class: content === NONE && "none" }, content);
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) =>
          h("th", { scope: "col" }, heading || h("span.unseen", "Actions")),
        ),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", row.map(cell))),
    ),
  );
}

/** Text to be copied. Browsers offer the clipboard only over HTTPS and on localhost. */
export function copyable(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied"));
  return h(
    "div.copyable",
    h("pre", { tabindex: 0 }, text),
    navigator.clipboard && button("Copy", copy),
  );
}

export function toast(text) {
  const message = h("p", text);
  fixture("#toast").replaceChildren(message);
  setTimeout(() => message.remove(), 4000);
}
