// Where the service sends a browser that asked for a report or a file, and was refused.

import { view } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { notFound } from "../screen.js";
import { empty, linkButton, page } from "../ui/blocks.js";

/** Only the service's own paths, so that a link here can lead nowhere else. */
const OWN_PATH = /^v1(\/[\w-]+)+(\.\w+)?$/;

export function openPage() {
  async function render() {
    const { to = "", query } = view();
    if (!OWN_PATH.test(to)) return notFound("This address names no report.");
    const address = query ? `${to}?${query}` : to;
    await get(address); // a refusal is shown here, in words
    location.replace(address);
    const again = linkButton("Open it", address);
    return page(
      "Opening",
      h("h1", "Opening"),
      empty(null, "A file goes to your downloads.", again),
    );
  }
  return { render };
}
