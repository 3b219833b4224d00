// One building now: the verdict first, then where, then the evidence.

import { get, now, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { curvesCard, hasCurves } from "../figures/curves.js";
import { assessmentView, driftNotice } from "../figures/elevation.js";
import { historyCards } from "../figures/history.js";
import { modeShapes, modeTable, spectrumFigure } from "../figures/modes.js";
import { planCard } from "../figures/plan.js";
import { sensorTable } from "../figures/sensors.js";
import { liveCard } from "../figures/trace.js";
import { ago, dateTime, percent } from "../format.js";
import { card, columns, empty, facts, hint, linkButton, notice, unloaded } from "../ui/blocks.js";
import {
  banner,
  CONDITIONS,
  conditionOf,
  dataAge,
  finding,
  headline,
  inspectionText,
  staleness,
} from "../ui/condition.js";
import { alertList } from "./alert-row.js";
import { buildingLink, buildingPage, eventPath } from "./building.js";
import { uploadButton } from "./records.js";
import { silenceText } from "./silences.js";

/** The list of baselines is large, and is read again this seldom. */
const BASELINES_SECONDS = 60;

export function overviewPage(id) {
  const [path, loadHistory, loadLive, recall] = [
    structurePath(id),
    historyCards(id),
    liveCard(id),
    remembered(),
  ];
  return buildingPage(id, "Overview", 2, async (structure, status) => {
    const [history, live, { events }, { silences }, { baselines, offered }] = await Promise.all([
      loadHistory(structure, status).catch((error) => ({
        indices: unloaded("History", error),
        frequencies: null,
      })),
      loadLive(structure, status).catch((error) => unloaded("Samples", error)),
      get(`${path}/events`, { limit: 1 }),
      get(`${path}/silences`),
      recall(`${status.baseline} ${Math.floor(now() / BASELINES_SECONDS)}`, () =>
        get(`${path}/baselines`),
      ),
    ]);
    const [event] = events;
    const { inspections } = event
      ? await get(`${eventPath(id, event.id)}/inspections`)
      : { inspections: [] };
    const { spectrum, smallest_losses = [] } =
      baselines.find((each) => each.id === status.baseline)?.summary ?? {};
    const top = [
      summary(status, event, inspections[0], silences),
      nextStep(status, event, offered),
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
      storeysCard(structure, status, faulty, smallest_losses),
      columns(planCard(structure, result, { faulty }), Boolean(status.heard) && live),
      Boolean(status.heard) && columns(history.indices, history.frequencies),
      modesCard(structure, result, spectrum),
      curved && curvesCard(structure, curved),
      card("Sensors", null, sensorTable(structure, status)),
    ];
  });
}

function summary(status, event, inspection, silences) {
  const { id, alerts, damage, baseline } = status;
  const holding = silences.filter(({ state }) => state === "active");
  const link = (rest, text) => h("a", { href: buildingLink(id, rest) }, text);
  const assessed = (damage.last_assessed ?? (damage.status === "assessed" && damage))?.end;
  return banner(
    conditionOf(status),
    headline(status),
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
            `${ago(event.start)}: ${CONDITIONS[event.verdict].toLowerCase()}`,
          ),
      ],
      ["Engineer", inspection && inspectionText(inspection)],
      ["Notifications", holding.length > 0 && link("/alerts", silenceText(holding))],
    ]),
  );
}

function nextStep({ id, heard, baseline, recording }, event, offered) {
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
  if (offered)
    return empty(
      "A new baseline is offered",
      "It has learnt from an earthquake in which no change was seen. Nothing changes until a person activates it.",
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
    columns(planCard(structure, result, { drifts: event?.drifts })),
    result && modesCard(structure, result, spectrum),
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

/** A run's index can look clear while one of its storeys has lost much. */
function dilutionHint({ indices }, smallestLosses) {
  const shared = smallestLosses.filter(({ storey, direction }) =>
    indices.some(
      (index) =>
        index.direction === direction && index.storeys.length > 1 && index.storeys.includes(storey),
    ),
  );
  if (!shared.length) return null;
  const worst = Math.max(...shared.map(({ loss }) => loss ?? 1));
  return hint(
    "Storeys with no sensor between them share one index. ",
    worst < 1
      ? `One of them alone may have to lose ${percent(worst, 0)} before it shows.`
      : "A loss in one of them alone may not show at all.",
  );
}

function storeysCard(structure, status, faulty, smallestLosses) {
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
    dilutionHint(damage, smallestLosses),
    last &&
      h(
        "details",
        { open: last.verdict === "changed" },
        h("summary", `The last result, from ${dateTime(last.end)}`),
        assessmentView(structure, last, { old: true }),
      ),
  );
}
