// Builds elements, and updates a page in place. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);

/** `h("p.soft", {title: "…", onclick}, "text", child)`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  node.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) node[name] = node.handlers[name] = value;
    else if (name === "class") classes.push(value);
    else if (name === "style")
      Object.entries(value).forEach((rule) => node.style.setProperty(...rule));
    else node.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) node.setAttribute("class", classes.join(" "));
  // What is absent keeps its place, so that its siblings match at the next update.
  node.append(...children.flat(Infinity).map((child) => (isAbsent(child) ? new Comment() : child)));
  return node;
}

const isAbsent = (value) => value === null || value === undefined || value === false;

/** Gives `parent` these children, keeping the nodes that match, with their focus and selection. */
export function update(parent, children) {
  const present = [...parent.childNodes];
  children.forEach((child, place) => {
    if (present[place]) patch(present[place], child);
    else parent.append(child);
  });
  present.slice(children.length).forEach((node) => node.remove());
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    old.replaceWith(fresh);
  } else if (old instanceof Element) {
    patchAttributes(old, fresh);
    update(old, [...fresh.childNodes]);
  } else if (old.data !== fresh.data) {
    old.data = fresh.data;
  }
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // the reader opens <details>
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name in { ...old.handlers, ...fresh.handlers })
    old[name] = fresh.handlers[name] ?? null;
  old.handlers = fresh.handlers;
}
