// Every building's alerts and silences in one list.

import { setView, view } from "../address.js";
import { get, remembered } from "../api.js";
import { h } from "../dom.js";
import { nameOf, ZONE } from "../format.js";
import { alertKinds } from "../session.js";
import { card, empty, hint, linkButton, page } from "../ui/blocks.js";
import { field, select } from "../ui/fields.js";
import { loadPage } from "../ui/pager.js";
import { alertRow } from "./alert-row.js";
import { loadSilences, silencesCard } from "./silences.js";

const STATES = [
  ["firing", "Firing"],
  ["resolved", "Resolved"],
];

/** Unix time of the reader's midnight, `days` after the start of `date`; null if it is none. */
function midnight(date, days) {
  const moment = new Date(`${date}T00:00`);
  return moment.setDate(moment.getDate() + days) / 1000 || null;
}

export function fleetAlertsPage() {
  const recall = remembered();
  async function render() {
    const { structure, kind, state, from, to } = view();
    const query = { structure, kind, state, start: midnight(from, 0), end: midnight(to, 1) };
    const [{ alerts, turner }, silences, { structures }] = await Promise.all([
      loadPage("v1/alerts", query),
      loadSilences("v1/silences"),
      recall("", () => get("v1/structures")),
    ]);
    const names = new Map(structures.map((each) => [each.id, nameOf(each)]));
    const isFiltered = Object.values(query).some(Boolean);
    return page(
      "Alerts",
      h("h1", "Alerts"),
      card(
        "Newest first",
        isFiltered && linkButton("Clear the filters", "#/alerts"),
        h(
          "div.filters",
          chooser(
            "Building",
            "structure",
            [...names].sort((a, b) => a[1].localeCompare(b[1])),
          ),
          chooser("Kind", "kind", [...alertKinds]),
          chooser("State", "state", STATES),
          day("From", "from"),
          day("To", "to"),
        ),
        Boolean(from || to) && hint(`Days are in ${ZONE} time.`),
        alerts.length
          ? h(
              "ul.rows",
              alerts.map((alert) => alertRow(alert, names)),
            )
          : empty(isFiltered ? "No alert matches" : "No alerts yet", ""),
        turner,
      ),
      silencesCard(
        silences.filter((each) => !structure || each.structure === structure),
        { names },
      ),
    );
  }
  return { render, every: 4 };
}

const filterBy = (key) => (value) => setView({ [key]: value, page: null });
const chooser = (label, key, options) =>
  field(
    label,
    select([[undefined, "All"], ...options], view()[key], filterBy(key), { "aria-label": label }),
  );

function day(label, key) {
  const onchange = ({ target }) => filterBy(key)(target.value);
  return field(label, h("input", { type: "date", value: view()[key], onchange }));
}
