// A building's spells of strong shaking, newest first.

import { structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, inG, NONE } from "../format.js";
import { card, empty, linkButton, table } from "../ui/blocks.js";
import { badge, verdictTitle } from "../ui/condition.js";
import { pager } from "../ui/pager.js";
import { buildingLink, buildingPage } from "./building.js";
import { greatestDrift, peakGround, reportLink } from "./event.js";

export function eventsPage(id) {
  const loadPage = pager(`${structurePath(id)}/events`);
  return buildingPage(id, "Events", 4, async (structure) => {
    const { events, turner } = await loadPage();
    const advice = `Shaking over ${inG(structure.monitor.trigger)} opens an event, with a verdict and a report. It needs no baseline.`;
    const rows = events.map((event) => [
      h("a", { href: buildingLink(id, `/events/${event.id}`) }, dateTime(event.start)),
      [
        badge(event.verdict, verdictTitle(event.verdict, event.storeys)),
        event.ongoing && h("small", "Still shaking"),
      ],
      peakGround(event),
      greatestDrift(event) ?? NONE,
      h(
        "div.tools",
        linkButton("Details", buildingLink(id, `/events/${event.id}`)),
        reportLink(id, event, "Report"),
      ),
    ]);
    const headings = ["Start", "Verdict", "Peak ground", "Greatest drift", ""];
    return card(
      "Events",
      null,
      rows.length ? table(headings, rows) : empty("No events yet", advice),
      turner,
    );
  });
}
