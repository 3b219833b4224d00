// One alert with its evidence. Notifications link here.

import { get, structurePath } from "../api.js";
import { h } from "../dom.js";
import { curvesCard, hasCurves } from "../figures/curves.js";
import { driftCard, loopsCard } from "../figures/drifts.js";
import { assessmentView } from "../figures/elevation.js";
import { modeTable } from "../figures/modes.js";
import { planCard } from "../figures/plan.js";
import { faultList, sensorTable } from "../figures/sensors.js";
import { eventTraceCard, liveCard } from "../figures/trace.js";
import { capitalised, dateTime, remarkText, sentence } from "../format.js";
import { card, columns, empty, facts, linkButton, list, unloaded } from "../ui/blocks.js";
import { banner } from "../ui/condition.js";
import {
  acknowledgeButton,
  alertLook,
  alertTitle,
  resolutionText,
  resolveButton,
  silencedText,
} from "./alert-row.js";
import { buildingLink, buildingPage, eventPath } from "./building.js";

/** s of samples shown before and after a residual alert began. */
const [LEAD, FOLLOW] = [5, 15];
const STEPS = {
  worse: "Got worse",
  unsilenced: "Silence ended",
  reminded: "Reminder sent",
  escalated: "Escalated",
};

const EVIDENCE = {
  damage: lossEvidence,
  drift: driftEvidence,
  event: shakingEvidence,
  residual: residualEvidence,
  sensor: faultEvidence,
};

export function alertPage(id, alertId) {
  const traces = { kept: eventTraceCard(id), recent: liveCard(id) };
  return buildingPage(id, "Alerts", 3, async (structure, status) => {
    const alert = await get(`${structurePath(id)}/alerts/${alertId}`);
    const load = async () => {
      const event = alert.event && (await get(eventPath(id, alert.event)));
      return (EVIDENCE[alert.kind] ?? sensorsNow)({ structure, status, alert, event, traces });
    };
    const evidence = await load().catch((error) => unloaded("Evidence", error));
    return [summary(alert), timelineCard(alert), evidence];
  });
}

const timelineCard = ({ timeline }) =>
  timeline.length > 0 &&
  card(
    "Timeline",
    null,
    h(
      "ol.timeline",
      timeline.map((entry) => h("li", h("small", dateTime(entry.time)), step(entry, timeline))),
    ),
  );

function step({ time, what, text, by, revision }, timeline) {
  const chase = what === "reminded" || what === "escalated";
  const overtaken =
    what === "acknowledged" &&
    timeline.some((other) => other.time < time && other.revision > revision);
  const name = overtaken ? "Earlier news acknowledged" : (STEPS[what] ?? capitalised(what));
  return h(
    "p",
    h("strong", name, chase && ` to ${text}`, by ? ` by ${by}. ` : ". "),
    !chase && text && sentence(text),
  );
}

function summary(alert) {
  const link = (rest) => buildingLink(alert.structure, rest);
  return banner(
    alertLook(alert),
    alertTitle(alert),
    h("p.lead", sentence(alert.summary)),
    list(alert.evidence.map(sentence)),
    facts([
      ["Started", dateTime(alert.started)],
      ["Baseline", alert.baseline && h("a", { href: link("/baselines") }, alert.baseline)],
      [
        "Acknowledged",
        alert.acknowledged ? remarkText(alert.acknowledged) : alert.state === "firing" && "Not yet",
      ],
      ["Notifications", alert.silenced_until && silencedText(alert)],
      ["Ended", alert.resolved && resolutionText(alert)],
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
  const { structure } = context;
  return [
    card(
      "Damage index",
      null,
      assessmentView(structure, assessment),
      faultList(assessment.sensor_faults),
    ),
    columns(
      planCard(structure, assessment),
      assessment.modes.length > 0 &&
        card("Modes", null, h("div.narrow-tables", modeTable(assessment.modes))),
    ),
    hasCurves(assessment) && curvesCard(structure, assessment),
  ];
}

function driftEvidence({ structure, event }) {
  return event && [driftCard(event), loopsCard(structure, event)];
}

function shakingEvidence(context) {
  const { structure, event, traces } = context;
  return event ? traces.kept(structure, event, []) : sensorsNow(context);
}

function residualEvidence({ structure, status, alert, event, traces }) {
  if (event) return traces.kept(structure, event, alert.channels);
  const span = [alert.started - LEAD, alert.started + FOLLOW];
  return traces.recent(structure, status, alert.channels, span);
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
