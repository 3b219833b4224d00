// Every building, in the order in which to visit them.

import { linkWith, setView, view } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { silhouette } from "../figures/elevation.js";
import { ago, counted, dateTime, nameOf, sentence, startAt } from "../format.js";
import { mayAdminister } from "../session.js";
import { empty, linkButton, notice, page } from "../ui/blocks.js";
import {
  badge,
  CONDITIONS,
  dataAge,
  eventFigures,
  eventLook,
  finding,
  headline,
  inspectionText,
  missedText,
  placard,
  staleness,
  worstFirst,
} from "../ui/condition.js";
import { loadPage } from "../ui/pager.js";
import { buildingLink } from "./building.js";
import { earthquakeLink } from "./earthquakes.js";
import { silenceText } from "./silences.js";

const ROWS = 50;

export function fleetPage() {
  async function render() {
    const { priority, search } = view();
    const [fleet, { silences }] = await Promise.all([
      loadPage("v1/fleet", { priority, search, limit: ROWS }, { words: ["Previous", "Next"] }),
      get("v1/silences"),
    ]);
    const [worst] = Object.keys(CONDITIONS).filter((each) => fleet.counts[each]);
    const add =
      mayAdminister() && linkButton("Add a building", "#/add", { class: !worst && "primary" });
    if (!worst) {
      const advice = add
        ? "Describe a building and its sensors, then send samples."
        : "An administrator can add one.";
      return page("Fleet", h("h1", "Fleet"), empty("No buildings yet", advice, add));
    }
    const holding = Map.groupBy(
      silences.filter(({ state }) => state === "active"),
      (silence) => silence.structure,
    );
    return page(
      `${CONDITIONS[worst]} · Fleet`,
      h("header.title", h("h1", "Fleet"), h("div.tools", searchField(search), add)),
      fleet.warnings.map((warning) =>
        notice(
          sentence(warning),
          " ",
          mayAdminister() && h("a", { href: "#/settings" }, "See the receivers"),
        ),
      ),
      earthquakeNotice(fleet.structures),
      tally(fleet.counts, priority),
      fleet.structures.length
        ? h(
            "ol.fleet",
            fleet.structures.map((entry) => row(entry, holding.get(entry.id))),
          )
        : empty("No building matches", "", linkButton("Show all", "#/")),
      fleet.turner,
    );
  }
  return { render, every: 3 };
}

function searchField(value) {
  const oninput = ({ target }) => setView({ search: target.value, page: null }, { replace: true });
  const label = "Find a building";
  return h("input", {
    type: "search",
    value,
    oninput,
    maxlength: 200,
    placeholder: label,
    "aria-label": label,
  });
}

function earthquakeNotice(entries) {
  const starts = entries
    .filter(
      ({ visit, alerts }) => visit.event && alerts.some(({ event }) => event === visit.event.id),
    )
    .map(({ visit }) => visit.event.start);
  const start = Math.max(...starts);
  return (
    starts.length > 0 &&
    notice(
      h("strong", `Shaking on ${dateTime(start)}. `),
      h("a", { href: earthquakeLink(start) }, "See every building in this earthquake"),
    )
  );
}

function tally(counts, chosen) {
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const filter = (priority, label) =>
    h(
      "a",
      { href: linkWith({ priority, page: null }), "aria-current": priority === chosen && "true" },
      label,
    );
  return h(
    "nav.tally",
    { "aria-label": "Filter" },
    filter(undefined, `All: ${total}`),
    Object.entries(CONDITIONS).map(
      ([each, label]) => counts[each] > 0 && filter(each, badge(each, `${label}: ${counts[each]}`)),
    ),
  );
}

function row(entry, silences = []) {
  const { priority, event, inspection, decision, missed } = entry.visit;
  const [worst, ...others] = worstFirst(entry.alerts);
  const unseen = entry.alerts.filter((alert) => !alert.acknowledged).length;
  return h(
    "li",
    { "data-key": entry.id },
    h(
      "a.site",
      { href: buildingLink(entry.id), class: priority },
      silhouette(entry, !missed && !staleness(entry)),
      h(
        "div.what",
        h("h2", nameOf(entry)),
        entry.alerts.some((alert) => alert.event === event?.id) &&
          event?.look_first.length > 0 &&
          worst?.kind !== "drift" && // its summary begins with this
          h("p", h("strong", `${startAt(event.look_first)}.`)),
        missed && h("p", missedText(missed)),
        h(
          "p",
          worst ? sentence(worst.summary) : finding(entry),
          others.length > 0 && ` And ${counted(others.length, "more alert")}.`,
        ),
        event &&
          h(
            "small",
            `Event ${ago(event.start)}, ${CONDITIONS[eventLook(event, entry.alerts)].toLowerCase()}. ${eventFigures(event)}`,
          ),
        inspection && !inspection.decision && h("small.decided", inspectionText(inspection)),
        placard(decision),
      ),
      h(
        "div.state",
        badge(priority, headline({ ...entry, priority })),
        worst && h("small", unseen ? `${counted(unseen, "alert")} to acknowledge` : "Acknowledged"),
        h("small", dataAge(entry)),
        silences.length > 0 && h("small.late", silenceText(silences)),
      ),
    ),
  );
}
