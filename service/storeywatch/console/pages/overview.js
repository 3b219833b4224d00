// One building now: the verdict first, then where, then the evidence.

import { get, structurePath } from "../api.js";
import { h } from "../dom.js";
import { curvesCard, hasCurves } from "../figures/curves.js";
import { directionsOf, elevations } from "../figures/elevation.js";
import { historyCards } from "../figures/history.js";
import { sensorTable } from "../figures/sensors.js";
import { liveCard } from "../figures/trace.js";
import { ago, dateTime, nameStoreys, sentence } from "../format.js";
import { card, columns, empty, facts, linkButton, notice } from "../ui/blocks.js";
import {
  banner,
  CONDITIONS,
  finding,
  headline,
  isBehind,
  staleness,
  worstFirst,
} from "../ui/condition.js";
import { alertRow } from "./alert-row.js";
import { buildingLink, buildingPage } from "./building.js";

export function overviewPage(id) {
  const [loadHistory, loadLive] = [historyCards(id), liveCard(id)];
  return buildingPage(id, "Overview", 2, async (structure, status) => {
    const [history, live, { events }, { silences }] = await Promise.all([
      loadHistory(structure, status).catch((error) => ({ indices: unloaded("History", error) })),
      loadLive(structure, status).catch((error) => unloaded("Samples", error)),
      get(`${structurePath(id)}/events`, { limit: 1 }),
      get(`${structurePath(id)}/silences`),
    ]);
    const [event] = events;
    const curved = [status.damage, status.damage.last_assessed, event?.after, event?.during].find(
      hasCurves,
    );
    const storeys = storeysCard(structure, status);
    const rows =
      directionsOf(structure).length > 1
        ? [[storeys], [history.indices, history.frequencies], [live]]
        : [
            [storeys, history.indices],
            [live, history.frequencies],
          ];
    return [
      summary(status, event, silences),
      nextStep(status),
      h(
        "div.pile",
        status.heard
          ? [rows.map((cards) => columns(cards)), curvesCard(structure, curved)]
          : storeys,
      ),
      card("Sensors", null, sensorTable(structure, status)),
    ];
  });
}

/** A chart that fails to load must not take the verdict with it. */
const unloaded = (title, error) =>
  card(title, null, notice(h("strong", "Not loaded. "), sentence(error.message)));

function summary(status, event, silences) {
  const { id, alerts, heard, assessed_at, baseline } = status;
  const silenced = Math.max(0, ...silences.map((silence) => silence.until));
  const link = (rest, text) => h("a", { href: buildingLink(id, rest) }, text);
  return banner(
    status.condition,
    headline(status),
    alerts.length ? h("ul.rows", worstFirst(alerts).map(alertRow)) : h("p", finding(status)),
    facts([
      [
        "Samples",
        heard && (status.receiving ? ago(heard) : h("span.late", `Stopped ${ago(heard)}`)),
      ],
      ["Stamped", isBehind(status) && h("span.late", ago(status.clock))],
      [
        "Assessed",
        assessed_at && h("span", { class: status.damage.stale && "late" }, ago(assessed_at)),
      ],
      ["Baseline", baseline && link("/baselines", baseline)],
      [
        "Last event",
        event &&
          link(
            `/events/${event.id}`,
            `${ago(event.start)}: ${CONDITIONS[event.verdict].toLowerCase()}`,
          ),
      ],
      ["Notifications", silenced && link("/alerts", `Silenced until ${dateTime(silenced)}`)],
    ]),
  );
}

function nextStep({ id, heard, baseline }) {
  const go = (label, rest) => linkButton(label, buildingLink(id, rest), { class: "primary" });
  if (!heard)
    return empty(
      "Next: send samples",
      "Start the sensors, and check that each one arrives.",
      go("Open the set-up check", "/setup"),
    );
  const advice =
    "Storeys are compared with a baseline of the healthy building. Events and their drifts work without one.";
  return (
    !baseline && empty("Next: commission a baseline", advice, go("Open baselines", "/baselines"))
  );
}

function storeysCard(structure, status) {
  const { damage } = status;
  const faulty = status.channels
    .filter(({ state }) => state !== "ok" && state !== "waiting")
    .map(({ name }) => name);
  const stale = damage.status === "assessed" && staleness(status);
  const drifted = status.alerts
    .filter(({ kind }) => kind === "drift")
    .flatMap(({ storeys }) => storeys);
  const last = damage.last_assessed;
  return card(
    "Damage index",
    null,
    damage.status !== "assessed" && notice(h("strong", "Cannot tell. "), sentence(damage.reason)),
    stale && notice(h("strong", "Out of date. "), stale),
    drifted.length > 0 &&
      notice(
        h("strong", `A low index does not clear ${nameStoreys(drifted)}. `),
        "Drift passed its limit there, and a storey can yield and regain its stiffness.",
      ),
    elevations(structure, damage, { old: Boolean(stale), faulty }),
    last &&
      h(
        "details",
        { open: last.indices.some((index) => index.damaged) },
        h("summary", `The last result, from ${dateTime(last.end)}`),
        elevations(structure, last, { old: true }),
      ),
  );
}
