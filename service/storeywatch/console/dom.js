// Builds elements, and updates a page in place. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Record<string, Function>>} */
const handlers = new WeakMap();

/**
 * `h("p.soft", {title: "…", onclick}, "text", child)`. The attributes may be left out.
 * @param {string} selector
 * @param {...any} children
 * @returns {any}
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  /** @type {Record<string, Function>} */
  const own = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) own[name] = value;
    else if (name === "class") classes.push(value);
    else if (name === "style")
      for (const [property, rule] of Object.entries(value)) node.style.setProperty(property, rule);
    else node.setAttribute(name, value === true ? "" : value);
  }
  handlers.set(Object.assign(node, own), own);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  // What is absent keeps its place, so that its siblings match at the next update.
  node.append(...children.flat(Infinity).map((child) => (isAbsent(child) ? new Comment() : child)));
  return node;
}

/** An element that index.html is known to hold. */
export const fixture = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const isAbsent = (value) => value === null || value === undefined || value === false;
const keyOf = (node) => node?.dataset?.key;

/**
 * Gives `parent` these children, keeping the nodes that match, with their focus and selection.
 * A child with `data-key` matches the node with that key, and any other the node in its place.
 */
export function update(parent, children) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.filter(keyOf).map((node) => [keyOf(node), node]));
  const kept = children.map((child, place) => {
    const key = keyOf(child);
    const old = key ? keyed.get(key) : present[place];
    keyed.delete(key);
    return old?.nodeName === child.nodeName && keyOf(old) === key ? patch(old, child) : child;
  });
  const staying = new Set(kept);
  for (const node of present) if (!staying.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    // A node that is moved loses the focus, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (old.renew) {
    old.renew(fresh); // a custom element draws itself
  } else if (old instanceof Element) {
    const [before, after] = [old, fresh].map(givenValue);
    patchAttributes(old, fresh);
    update(old, [...fresh.childNodes]);
    if (before !== after) showValue(old, after);
  } else if (old.data !== fresh.data) {
    old.data = fresh.data;
  }
  return old;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // the reader opens <details>
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const given = handlers.get(fresh) ?? {};
  for (const name in { ...handlers.get(old), ...given }) old[name] = given[name] ?? null;
  handlers.set(old, given);
}

const givenValue = (node) =>
  node instanceof HTMLSelectElement
    ? [...node.options].findIndex((option) => option.defaultSelected)
    : node.defaultValue;

/** A control that has been used no longer follows its attributes, as it must after Back. */
function showValue(node, value) {
  if (node instanceof HTMLSelectElement) node.selectedIndex = Math.max(value, 0);
  else if (node !== document.activeElement) node.value = value;
}
