// A building's spells of strong shaking, newest first, and the records that were handed in.

import { structurePath } from "../api.js";
import { h } from "../dom.js";
import { earlierEventsCard } from "../figures/earlier-events.js";
import { capitalised, dateTime, inG, NONE, significant } from "../format.js";
import { card, empty, linkButton, table } from "../ui/blocks.js";
import {
  badge,
  driftLevel,
  driftText,
  eventLook,
  groundText,
  verdictTitle,
} from "../ui/condition.js";
import { loadPage } from "../ui/pager.js";
import { buildingLink, buildingPage } from "./building.js";
import { reportLink } from "./event.js";
import { recordsCard, uploadButton } from "./records.js";

const HEADINGS = ["Start", "Verdict", "Peak ground", "Greatest drift", "Level", "First mode", ""];

export function eventsPage(id) {
  return buildingPage(id, "Events", 4, async (structure, status) => {
    const [{ digests, turner }, records] = await Promise.all([
      loadPage(`${structurePath(id)}/events`, { details: false }),
      recordsCard(id),
    ]);
    const cause =
      structure.recording === "triggered"
        ? "Each record that arrives becomes"
        : `Shaking over ${inG(structure.monitor.trigger)} opens`;
    const advice = `${cause} an event, with a verdict and a report. It needs no baseline.`;
    const rows = digests.map((event) => row(id, event, eventLook(event, status.alerts)));
    return [
      card(
        "Events",
        uploadButton(id),
        rows.length ? table(HEADINGS, rows) : empty("No events yet", advice),
        turner,
      ),
      rows.length > 0 && earlierEventsCard(digests, digests[0], "The newest here"),
      records,
    ];
  });
}

function row(id, event, look) {
  const link = buildingLink(id, `/events/${event.id}`);
  const modes = Object.entries(event.frequencies).map(
    ([direction, frequency]) => `${significant(frequency)} Hz in ${direction}`,
  );
  return [
    h("a", { href: link }, dateTime(event.start)),
    [badge(look, verdictTitle(look, event.storeys)), event.ongoing && h("small", "Provisional")],
    ...[groundText, driftText, driftLevel].map((text) => capitalised(text(event))),
    modes.join(", ") || NONE,
    h("div.tools", linkButton("Details", link), reportLink(id, event, "Report")),
  ];
}
