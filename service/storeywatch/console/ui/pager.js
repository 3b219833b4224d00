// Steps through a long list. The address holds the page.

import { linkWith, view } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { linkButton } from "./blocks.js";

/**
 * Loads the present page of `path`, and adds the links to its neighbours as `turner`. Under `key`
 * the address lists the cursors that led here, since the service's cursors only lead on.
 */
export async function loadPage(
  path,
  query = {},
  { key = "page", words = ["Newer", "Older"] } = {},
) {
  const trail = view()[key]?.split("~") ?? [];
  const reply = await get(path, { limit: 20, ...query, cursor: trail.at(-1) });
  const turn = (label, to) => linkButton(label, linkWith({ [key]: to.join("~") }));
  const back = trail.length > 0 && turn(words[0], trail.slice(0, -1));
  const on = reply.next && turn(words[1], [...trail, reply.next]);
  return { ...reply, turner: (back || on) && h("div.tools", back, on) };
}
