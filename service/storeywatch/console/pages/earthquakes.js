// The fleet's events, grouped by time, newest first.

import { h } from "../dom.js";
import { capitalised, dateTime } from "../format.js";
import { card, empty, page, table } from "../ui/blocks.js";
import { badge, CONDITIONS, groundText } from "../ui/condition.js";
import { loadPage } from "../ui/pager.js";

export const earthquakeLink = (start) => `#/earthquakes/${Math.round(start)}`;

export const verdictTally = ({ priorities }) =>
  h(
    "div.tally",
    Object.entries(CONDITIONS).map(
      ([verdict, label]) =>
        verdict in priorities && badge(verdict, `${label}: ${priorities[verdict]}`),
    ),
  );

export function earthquakesPage() {
  async function render() {
    const { earthquakes, turner } = await loadPage("v1/earthquakes");
    const rows = earthquakes.map((earthquake) => [
      h("a", { href: earthquakeLink(earthquake.start) }, dateTime(earthquake.start)),
      verdictTally(earthquake),
      capitalised(groundText(earthquake)),
    ]);
    const advice = "Events that begin within a minute of one another are listed here as one.";
    return page(
      "Earthquakes",
      h("h1", "Earthquakes"),
      card(
        "Newest first",
        null,
        rows.length
          ? table(["Start", "Buildings", "Strongest ground"], rows)
          : empty("None yet", advice),
        turner,
      ),
    );
  }
  return { render, every: 5 };
}
