// What all the pages of one building share: its data, its name, its condition and the tabs.

import { get, structurePath } from "../api.js";
import { h } from "../dom.js";
import { nameOf } from "../format.js";
import { page } from "../ui/blocks.js";
import { badge, headline, placard } from "../ui/condition.js";

const TABS = {
  Overview: "",
  History: "/history",
  Events: "/events",
  Alerts: "/alerts",
  Baselines: "/baselines",
  "Set-up": "/setup",
};

export const buildingLink = (id, rest = "") => `#/structures/${id}${rest}`;
export const eventPath = (id, eventId) => `${structurePath(id)}/events/${eventId}`;

/** A page under `tab`, whose content comes from `content(structure, status)`. */
export function buildingPage(id, tab, every, content) {
  async function render() {
    const [structure, status] = await Promise.all([
      get(structurePath(id)),
      get(`${structurePath(id)}/status`),
    ]);
    const link = ([name, rest]) =>
      h(
        "a",
        { href: buildingLink(id, rest), "aria-current": name === tab && "page" },
        name,
        name === "Alerts" && status.alerts.length > 0 && h("span.count", status.alerts.length),
      );
    return page(
      `${headline(status)} · ${nameOf(structure)}`,
      h(
        "header.title",
        h(
          "div",
          h("h1", nameOf(structure)),
          structure.location?.address && h("small", structure.location.address),
        ),
        h(
          "span.now",
          placard(status.decision),
          tab !== "Overview" && ["Now ", badge(status.priority, headline(status))],
        ),
      ),
      h("nav.tabs", { "aria-label": "Building" }, Object.entries(TABS).map(link)),
      await content(structure, status),
    );
  }
  return { render, every };
}
