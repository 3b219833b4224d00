// Steps through a list that the service gives newest first.

import { get } from "../api.js";
import { h } from "../dom.js";
import { refresh } from "../screen.js";
import { button } from "./blocks.js";

const PAGE_ROWS = 20;

/** Returns a function that loads the present page, and adds the buttons as `turner`. */
export function pager(path) {
  let cursors = [];
  return async () => {
    const trail = cursors;
    const reply = await get(path, { limit: PAGE_ROWS, cursor: trail.at(-1) });
    const turn = (label, to) =>
      button(label, () => {
        cursors = to;
        refresh();
      });
    const newer = trail.length > 0 && turn("Newer", trail.slice(0, -1));
    const older = reply.next && turn("Older", [...trail, reply.next]);
    return { ...reply, turner: (newer || older) && h("div.tools", newer, older) };
  };
}
