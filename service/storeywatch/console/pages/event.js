// One event: its verdict, its drifts and the stiffness that it left. Notifications link here.

import { get, structurePath } from "../api.js";
import { h } from "../dom.js";
import { elevations } from "../figures/elevation.js";
import { faultList } from "../figures/sensors.js";
import { capitalised, dateTime, duration, inG, nameStoreys, percent, sentence } from "../format.js";
import { card, columns, empty, facts, hint, linkButton, list, notice } from "../ui/blocks.js";
import { banner, verdictTitle } from "../ui/condition.js";
import { alertRow } from "./alert-row.js";
import { buildingPage } from "./building.js";

const eventPath = (id, eventId) => `${structurePath(id)}/events/${eventId}`;

export const reportLink = (id, event, label, look) =>
  linkButton(label, `${eventPath(id, event.id)}/report`, { target: "_blank", class: look });

export const peakGround = ({ peak_ground_acceleration: peak }) =>
  peak === null ? "Not measured" : inG(peak);

export function greatestDrift({ drifts }) {
  const [drift] = drifts.filter((each) => !each.doubt).sort((a, b) => b.peak_ratio - a.peak_ratio);
  return (
    drift &&
    `${drift.complete ? "" : "At least "}${percent(drift.peak_ratio, 2)} in ${nameStoreys(drift.storeys)}`
  );
}

export function eventPage(id, eventId) {
  return buildingPage(id, "Events", 3, async (structure, status) => {
    const event = await get(eventPath(id, eventId));
    const alerts = status.alerts.filter((alert) => alert.event === event.id);
    const dropouts = event.dropouts.map(
      ({ channel, seconds }) => `${channel} missed ${duration(seconds)} of the event.`,
    );
    const limits = [...dropouts, ...event.notes.map(sentence)];
    return [
      summary(id, event),
      alerts.length > 0 && card("Alerts from this event", null, h("ul.rows", alerts.map(alertRow))),
      columns(driftCard(event), stiffnessCard(structure, event)),
      card("What the figures leave out", null, faultList(event.sensor_faults), list(limits)),
    ];
  });
}

function summary(id, event) {
  return banner(
    event.verdict,
    verdictTitle(event.verdict, event.storeys),
    event.ongoing &&
      notice(h("strong", "Still shaking. "), "The verdict is revised as samples arrive."),
    list(event.evidence.map(sentence)),
    facts([
      ["Event began", dateTime(event.start)],
      ["Lasted", duration(event.end - event.start)],
      ["Peak ground acceleration", peakGround(event)],
      ["Greatest drift", greatestDrift(event)],
      ["Baseline", event.baseline ?? "None"],
    ]),
    h(
      "div.tools",
      reportLink(id, event, "Open the report", "primary"),
      linkButton("Download CSV", `${eventPath(id, event.id)}/record.csv`),
    ),
  );
}

export function driftCard({ drifts }) {
  if (!drifts.length)
    return card(
      "Peak drift",
      null,
      empty("Cannot tell", "Drift needs working sensors on two levels in one direction."),
    );
  const widest = 1.1 * Math.max(...drifts.flatMap((drift) => [drift.peak_ratio, drift.limit]));
  const ordered = drifts.toSorted(
    (a, b) => a.direction.localeCompare(b.direction) || b.storeys[0] - a.storeys[0],
  );
  const doubts = new Set(
    drifts.filter((drift) => drift.doubt).map((drift) => sentence(drift.doubt)),
  );
  return card(
    "Peak drift",
    null,
    h(
      "ol.drifts",
      ordered.map((drift) => driftRow(drift, widest)),
    ),
    hint("Drift over storey height. The dashed line is the limit."),
    list([...doubts]),
  );
}

function driftRow({ storeys, direction, peak_ratio, limit, exceeded, complete, doubt }, widest) {
  const word = exceeded ? "Over" : doubt ? "Doubted" : !complete && "At least";
  return h(
    "li",
    { class: exceeded ? "damaged" : word ? "uncertain" : "unchanged" },
    h("span", `${capitalised(nameStoreys(storeys))}, ${direction}`),
    h(
      "div.track",
      h("i.bar", { style: { left: 0, width: `${(100 * peak_ratio) / widest}%` } }),
      h("i.limit", { style: { left: `${(100 * limit) / widest}%` } }),
    ),
    h(
      "div.value",
      word && h("em", word),
      h("b", percent(peak_ratio, 2)),
      h("small", `limit ${percent(limit, 2)}`),
    ),
  );
}

function stiffnessCard(structure, { before, during, after }) {
  const view = (assessment) => [
    assessment.status !== "assessed" &&
      notice(h("strong", "Cannot tell. "), sentence(assessment.reason)),
    elevations(structure, assessment),
  ];
  const earlier = (label, assessment) =>
    assessment && h("details", h("summary", label), view(assessment));
  const waiting = empty(
    "Cannot tell yet",
    "This needs a baseline, and samples from after the shaking.",
  );
  return card(
    "Damage index after the shaking",
    null,
    h("div", after ? view(after) : waiting),
    earlier("During the shaking", during),
    earlier("Before the shaking", before),
  );
}
