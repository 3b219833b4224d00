// One building now: the verdict first, then where, then the evidence.

import { get, now, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { curvesCard, hasCurves } from "../figures/curves.js";
import { driftRows } from "../figures/drifts.js";
import { assessmentView, driftNotice } from "../figures/elevation.js";
import { historyCards } from "../figures/history.js";
import { modeShapes, modeTable, spectrumFigure } from "../figures/modes.js";
import { planCard } from "../figures/plan.js";
import { sensorTable } from "../figures/sensors.js";
import { liveCard } from "../figures/trace.js";
import { ago, dateTime, startAt } from "../format.js";
import { card, columns, empty, facts, hint, linkButton, notice, unloaded } from "../ui/blocks.js";
import {
  banner,
  CONDITIONS,
  dataAge,
  eventLook,
  finding,
  headline,
  inspectionText,
  missedText,
  staleness,
} from "../ui/condition.js";
import { alertList } from "./alert-row.js";
import { buildingLink, buildingPage } from "./building.js";
import { uploadButton } from "./records.js";
import { mayNowBeJudged } from "./rejudging.js";
import { silenceText } from "./silences.js";

/** The baselines and the rest of the fleet are costly to ask about, and are read this seldom. */
const SELDOM_SECONDS = 30;

export function overviewPage(id) {
  const [path, loadHistory, loadLive, recall] = [
    structurePath(id),
    historyCards(id),
    liveCard(id),
    remembered(),
  ];
  return buildingPage(id, "Overview", 2, async (structure, status) => {
    const [history, live, { events }, { silences }, [versions, fleet]] = await Promise.all([
      loadHistory(structure, status).catch((error) => ({
        indices: unloaded("History", error),
        frequencies: null,
      })),
      loadLive(structure, status).catch((error) => unloaded("Samples", error)),
      get(`${path}/events`, { limit: 1 }),
      get(`${path}/silences`),
      recall(`${status.baseline} ${Math.floor(now() / SELDOM_SECONDS)}`, () =>
        Promise.all([get(`${path}/baselines`, { limit: 1 }), get("v1/fleet", { structure: id })]),
      ),
    ]);
    const [event] = events;
    const { spectrum } =
      [...versions.baselines, ...versions.current].find((each) => each.id === status.baseline)
        ?.summary ?? {};
    const top = [
      summary(status, fleet.structures[0]?.visit ?? {}, silences),
      nextStep(status, event, versions.offered),
    ];
    if (structure.recording === "triggered") return [top, lastRecord(structure, event, spectrum)];
    const { damage } = status;
    const faulty = status.channels
      .filter(({ state }) => state !== "ok" && state !== "waiting")
      .map(({ name }) => name);
    const curved = [damage, damage.last_assessed, event?.after, event?.during].find(hasCurves);
    const result = damage.last_assessed ?? damage;
    return [
      top,
      storeysCard(structure, status, faulty),
      columns(planCard(structure, result, { faulty }), Boolean(status.heard) && live),
      Boolean(status.heard) && columns(history.indices, history.frequencies),
      modesCard(structure, result, spectrum),
      curved && curvesCard(structure, curved),
      card("Sensors", null, sensorTable(structure, status)),
    ];
  });
}

function summary(status, { missed, inspection }, silences) {
  const { id, alerts, damage, baseline, last_event: event } = status;
  const priority = missed && status.priority !== "inspect" ? "not_judged" : status.priority;
  const isAlarming = alerts.some((alert) => alert.event === event?.id);
  const holding = silences.filter(({ state }) => state === "active");
  const link = (rest, text) => h("a", { href: buildingLink(id, rest) }, text);
  const assessed = (damage.last_assessed ?? (damage.status === "assessed" && damage))?.end;
  return banner(
    priority,
    headline({ priority, alerts }),
    isAlarming &&
      event.look_first.length > 0 &&
      h("p.lead", h("strong", `${startAt(event.look_first)}.`)),
    missed && h("p.lead", missedText(missed)),
    alerts.length ? alertList(alerts) : h("p", finding(status)),
    facts([
      ["Data", dataAge(status)],
      ["Assessed up to", assessed && h("span", { class: damage.stale && "late" }, ago(assessed))],
      ["Baseline", baseline && link("/baselines", baseline)],
      [
        "Last event",
        event &&
          link(
            `/events/${event.id}`,
            `${ago(event.start)}: ${CONDITIONS[eventLook(event, alerts)].toLowerCase()}`,
          ),
      ],
      ["Engineer", inspection && !inspection.decision && inspectionText(inspection)],
      ["Notifications", holding.length > 0 && link("/alerts", silenceText(holding))],
    ]),
  );
}

function nextStep(status, event, offered) {
  const { id, heard, baseline, recording } = status;
  const go = (label, rest) => linkButton(label, buildingLink(id, rest), { class: "primary" });
  if (recording === "triggered" && !event)
    return empty(
      "Next: hand in a record",
      "Each one gets a verdict and a report.",
      uploadButton(id),
    );
  if (recording !== "triggered" && !heard)
    return empty(
      "Next: send samples",
      "Start the sensors, and check that each one arrives.",
      go("Open the set-up check", "/setup"),
    );
  if (event && recording === "triggered" && mayNowBeJudged(status, event))
    return empty(
      "Next: judge the last event again",
      "The active baseline came after it was judged.",
      go("Open the event", `/events/${event.id}`),
    );
  if (offered)
    return empty(
      "A new baseline is offered",
      "It has learnt from a harmless earthquake, or from a year of seasons. Nothing changes until a person activates it.",
      go("Review it", "/baselines"),
    );
  const advice =
    "Storeys are compared with a baseline of the healthy building. Events and their drifts work without one.";
  return (
    !baseline && empty("Next: commission a baseline", advice, go("Open baselines", "/baselines"))
  );
}

/** A triggered site has no windows, so its newest event stands for them. */
function lastRecord(structure, event, spectrum) {
  const result = event?.after ?? event?.during;
  return [
    result &&
      card(
        "Damage index",
        null,
        hint(`In the event of ${dateTime(event.start)}.`),
        assessmentView(structure, result),
      ),
    columns(planCard(structure, result, { drifts: event && driftRows(event) })),
    result && modesCard(structure, result, spectrum),
    hasCurves(result) && curvesCard(structure, result),
  ];
}

function modesCard(structure, { modes, end }, spectrum) {
  return (
    modes.length > 0 &&
    card(
      "Modes",
      h("small", `Measured to ${dateTime(end)}`),
      spectrumFigure(spectrum, modes, "The baseline's spectrum, with the modes as they are now"),
      modeTable(modes),
      modeShapes(structure, modes),
    )
  );
}

function storeysCard(structure, status, faulty) {
  const { damage } = status;
  const stale = damage.status === "assessed" && staleness(status);
  const drifted = status.alerts
    .filter(({ kind }) => kind === "drift")
    .flatMap(({ storeys }) => storeys);
  const last = damage.last_assessed;
  return card(
    "Damage index",
    null,
    stale && notice(h("strong", "Out of date. "), stale),
    driftNotice(drifted),
    assessmentView(structure, damage, { old: Boolean(stale), faulty }),
    last &&
      h(
        "details",
        { open: last.verdict === "changed" },
        h("summary", `The last result, from ${dateTime(last.end)}`),
        assessmentView(structure, last, { old: true }),
      ),
  );
}
