// A building's years: its trend, its seasons, its slow channels and its monthly reports.

import { setView, view } from "../address.js";
import { get, now, structurePath } from "../api.js";
import { h } from "../dom.js";
import {
  againstExpected,
  againstLastYear,
  againstTemperature,
  overTime,
  pointsOf,
  utcDay,
} from "../figures/seasons.js";
import { capitalised, percent, sentence } from "../format.js";
import { card, columns, empty, hint, linkButton, list, notice } from "../ui/blocks.js";
import { select } from "../ui/fields.js";
import { buildingPage } from "./building.js";

const HERTZ = " (Hz)";
const REPORTS = 12;

export const historyPage = (id) =>
  buildingPage(id, "History", 60, async (structure) => {
    const [trend, { digests }] = await Promise.all([
      get(`${structurePath(id)}/trend`, { index: view().index }),
      get(`${structurePath(id)}/events`, { limit: 20, details: false }),
    ]);
    const { daily } = trend;
    if (daily.time.length === 0) {
      const advice = "A row is kept for every half hour in which the building is assessed.";
      return [card("History", null, empty("No history yet", advice)), reports(id, now())];
    }
    const marks = [
      ...trend.changes.map(({ kind, start }) => ({ at: start, label: capitalised(kind) })),
      ...digests.map(({ start }) => ({ at: start, label: "Event" })),
    ];
    return [
      card("Trend", null, findings(trend)),
      modeCards(trend, marks),
      columns(indexCard(trend, marks), slowCards(structure, trend)),
      reports(id, daily.time[0]),
    ];
  });

function findings({ changes, learnt_until, months_known, notes }) {
  const described = ({ kind, start, loss, low, high, modes, undone }) =>
    notice(
      h(
        "strong",
        `${capitalised(kind)} ${kind === "step" ? "on" : "since about"} ${utcDay(start)}. `,
      ),
      `${percent(loss)} of the stiffness lost${kind === "drift" ? " a year" : ""} `,
      `(${percent(low)} to ${percent(high)}), in ${Object.keys(modes).join(", ")}.`,
      undone && ` It had come back by ${utcDay(undone)}.`,
    );
  const quiet = learnt_until
    ? "No step or slow loss has been found that the seasons do not explain."
    : "Nothing is judged until there are two weeks of history.";
  return [
    changes.length > 0 ? changes.map(described) : h("p", quiet),
    h(
      "p",
      h("meter", { max: 12, value: months_known, "aria-label": "Months known" }),
      ` ${months_known} of the year's 12 months are known.`,
    ),
    hint("After a whole year with no loss, the seasons are offered as a new baseline."),
    list(notes.map(sentence)),
  ];
}

function modeCards({ daily, expected, modes }, marks) {
  const headings = Object.keys(daily);
  const names = headings
    .filter((one) => one.endsWith(HERTZ))
    .map((one) => one.slice(0, -HERTZ.length));
  if (names.length === 0) return null;
  const name = [view().mode, modes[0], names[0]].find((one) => names.includes(one));
  const measured = pointsOf(daily, name + HERTZ);
  const choice = select(
    names.map((one) => [one, one]),
    name,
    (mode) => setView({ mode }),
    { "aria-label": "Mode" },
  );
  const thermometer = headings.find((one) => one.endsWith(" (degC)"));
  const lastYear = againstLastYear(name, measured);
  const weather = againstTemperature(name, measured, pointsOf(daily, thermometer));
  return [
    card(
      "Measured and expected",
      choice,
      againstExpected(name, measured, pointsOf(expected, name + HERTZ), marks),
    ),
    columns(
      card("This year and last", null, lastYear ?? hint("It takes more than a year of history.")),
      card("Frequency and temperature", null, weather ?? hint("It takes a thermometer.")),
    ),
  ];
}

function indexCard({ daily, indices }, marks) {
  const chosen = indices.find((one) => one in daily);
  if (!chosen) return null;
  const choice = select(
    indices.map((one) => [one, capitalised(one)]),
    chosen,
    (index) => setView({ index }),
    { "aria-label": "Storey" },
  );
  const points = pointsOf(daily, chosen).map(([time, index]) => [time, 100 * index]);
  const figure = overTime(`Stiffness lost in ${chosen}`, "Stiffness lost, %", points, { marks });
  return card("Storeys", choice, figure, hint("Each day is against the baseline of that day."));
}

const slowCards = ({ channels }, { daily, channels: slow }) =>
  Object.entries(slow).map(([name, { heading, size }]) => {
    const { unit, limit } = channels.find((channel) => channel.name === name) ?? {};
    const points = pointsOf(daily, heading).map(([time, value]) => [time, value / size]);
    const shown = unit === "degC" ? "°C" : unit;
    return points.length > 0 && card(name, null, overTime(name, shown, points, { limits: limit }));
  });

function reports(id, first) {
  const today = new Date(1000 * now());
  const months = Array.from({ length: REPORTS }, (_, back) =>
    utcDay(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - back) / 1000).slice(0, 7),
  ).filter((month) => month >= utcDay(first).slice(0, 7));
  const report = (month) =>
    linkButton(month, `${structurePath(id)}/reports/${month}`, { target: "_blank" });
  return card(
    "Monthly reports",
    linkButton("History as CSV", `${structurePath(id)}/history.csv`),
    h("div.tools", months.map(report)),
  );
}
