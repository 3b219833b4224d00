// One earthquake: what it did to every building, and who has gone where.

import { linkWith, view } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { map } from "../figures/map.js";
import { capitalised, dateTime, nameOf, sentence, startAt } from "../format.js";
import { card, facts, hint, linkButton, page } from "../ui/blocks.js";
import {
  badge,
  driftLevel,
  driftText,
  groundText,
  inspectionText,
  placard,
  verdictTitle,
} from "../ui/condition.js";
import { buildingLink } from "./building.js";
import { verdictTally } from "./earthquakes.js";

const ROWS = 100;

export function earthquakePage(moment) {
  const path = `v1/earthquakes/${moment}`;
  async function render() {
    const earthquake = await get(path);
    const sites = earthquake.structures.map(described);
    const shown = view().all ? sites : sites.slice(0, ROWS);
    const title = `Earthquake of ${dateTime(earthquake.start)}`;
    return page(
      title,
      h("header.title", h("h1", title), linkButton("Download CSV", `${path}/structures.csv`)),
      verdictTally(earthquake),
      h(
        "div.beside",
        h(
          "div.pile",
          h("ol.fleet", shown.map(row)),
          shown.length < sites.length &&
            linkButton(`Show all ${sites.length}`, linkWith({ all: 1 })),
        ),
        card(
          "Map",
          null,
          map(sites) ?? hint("Give buildings a location under Set-up, and they show here."),
        ),
      ),
    );
  }
  return { render, every: 5 };
}

function described(site) {
  const { id, event, priority } = site;
  const link = buildingLink(id, event ? `/events/${event.id}` : "");
  return priority === "no_event"
    ? { ...site, link, look: "plain", label: "No event" }
    : { ...site, link, look: priority, label: verdictTitle(priority, event?.storeys ?? []) };
}

function row(site, place) {
  const { id, event, reason, look, label, link, location } = site;
  return h(
    "li",
    { "data-key": id },
    h(
      "a.site.shaken",
      { href: link, class: look },
      h(
        "div.title",
        h(
          "div",
          h("h2", `${place + 1}. ${nameOf(site)}`),
          location?.address && h("small", location.address),
        ),
        badge(look, label),
      ),
      event?.look_first.length > 0 && h("p", h("strong", `${startAt(event.look_first)}.`)),
      h("p", sentence(reason), event?.ongoing && " Provisional."),
      placard(site.decision),
      event &&
        facts([
          ["Peak ground", capitalised(groundText(event))],
          ["Peak drift", capitalised(driftText(event))],
          ["Damage level, by drift", capitalised(driftLevel(event))],
          ["Who has gone", visitor(site)],
        ]),
    ),
  );
}

function visitor({ inspection, acknowledged }) {
  if (inspection) return inspection.decision ? inspection.engineer : inspectionText(inspection);
  const names = acknowledged.map(({ by }) => by).join(", ");
  return names ? `Acknowledged by ${names}` : "Nobody yet";
}
