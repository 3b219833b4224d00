// One alert with its evidence. Notifications link here.

import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { curvesCard, hasCurves } from "../figures/curves.js";
import { elevations } from "../figures/elevation.js";
import { faultList, sensorTable } from "../figures/sensors.js";
import { loadSeries, trace } from "../figures/trace.js";
import { dateTime, remarkText, sentence } from "../format.js";
import { card, columns, empty, facts, hint, linkButton } from "../ui/blocks.js";
import { banner } from "../ui/condition.js";
import { acknowledgeButton, alertLook, alertTitle, resolveButton } from "./alert-row.js";
import { buildingLink, buildingPage } from "./building.js";
import { driftCard } from "./event.js";

/** s of samples shown before and after a residual alert began, and on how many channels. */
const [LEAD, FOLLOW, TRACES] = [5, 15, 4];

const EVIDENCE = {
  damage: lossEvidence,
  drift: driftEvidence,
  residual: residualEvidence,
  sensor: faultEvidence,
};

export function alertPage(id, alertId) {
  const recall = remembered();
  return buildingPage(id, "Alerts", 3, async (structure, status) => {
    const alert = await get(`${structurePath(id)}/alerts/${alertId}`);
    const event = alert.event && (await get(`${structurePath(id)}/events/${alert.event}`));
    const evidence = EVIDENCE[alert.kind] ?? sensorsNow;
    return [summary(alert), await evidence({ structure, status, alert, event, recall })];
  });
}

function summary(alert) {
  const link = (rest) => buildingLink(alert.structure, rest);
  return banner(
    alertLook(alert),
    alertTitle(alert),
    h("p.lead", sentence(alert.summary)),
    facts([
      ["Started", dateTime(alert.started)],
      ["Baseline", alert.baseline && h("a", { href: link("/baselines") }, alert.baseline)],
      [
        "Acknowledged",
        alert.acknowledged ? remarkText(alert.acknowledged) : alert.state === "firing" && "Not yet",
      ],
      [
        "Resolved",
        alert.closed
          ? remarkText(alert.closed)
          : alert.resolved && `By itself, ${dateTime(alert.resolved)}`,
      ],
    ]),
    h(
      "div.tools",
      acknowledgeButton(alert),
      resolveButton(alert),
      alert.event && linkButton("See the event", link(`/events/${alert.event}`)),
    ),
  );
}

/** The window that the alert rests on, or the event's own assessment that ends at that time. */
async function assessmentOf({ structure, alert, event }) {
  const end = alert.assessment;
  if (end === null) return null;
  if (event?.after?.end === end) return event.after;
  const { assessments } = await get(`${structurePath(structure.id)}/assessments`, {
    start: end,
    end,
    curves: true,
  });
  return assessments[0] ?? event?.after;
}

const expired = (what) =>
  card(
    "Evidence",
    null,
    empty(
      `${what} no longer kept`,
      "The overview has the longer history, and events keep their own records.",
    ),
  );

async function lossEvidence(context) {
  const assessment = await assessmentOf(context);
  if (!assessment) return expired("That window's assessment is");
  return columns(
    card(
      "Damage index",
      null,
      elevations(context.structure, assessment),
      faultList(assessment.sensor_faults),
    ),
    hasCurves(assessment) && curvesCard(context.structure, assessment),
  );
}

function driftEvidence({ event }) {
  return driftCard(event);
}

async function residualEvidence({ structure, status, alert, recall }) {
  const [start, end] = [alert.started - LEAD, alert.started + FOLLOW];
  const channels = structure.channels
    .filter(({ name }) => alert.channels.includes(name))
    .slice(-TRACES);
  const load = () =>
    Promise.all(channels.map(({ name }) => loadSeries(structure.id, name, start, end)));
  const series = await recall(
    Math.min(status.clock, end + structure.monitor.lateness) +
      channels.map(({ name }) => name).join(),
    load,
  );
  if (!series.some(({ time }) => time.length)) return expired("Those samples are");
  return card(
    "Measured against predicted",
    null,
    channels.map((channel, place) => trace(channel, series[place], start, end)),
    hint(
      "A residual says that something changed, not what. Look at the damage index and the sensors next.",
    ),
  );
}

async function faultEvidence(context) {
  const assessment = await assessmentOf(context);
  const found = assessment
    ? card(
        `Found in the window to ${dateTime(assessment.end)}`,
        null,
        faultList(assessment.sensor_faults),
      )
    : null;
  return [found, sensorsNow(context)];
}

function sensorsNow({ structure, status }) {
  return card("Sensors now", null, sensorTable(structure, status));
}
