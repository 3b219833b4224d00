// One event: its verdict and all the evidence for it. Notifications link here.

import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { curvesCard, hasCurves } from "../figures/curves.js";
import { driftCard, driftRows, loopsCard } from "../figures/drifts.js";
import { earlierEventsCard } from "../figures/earlier-events.js";
import { assessmentView, driftNotice } from "../figures/elevation.js";
import { planCard } from "../figures/plan.js";
import { faultList } from "../figures/sensors.js";
import { accelerationsCard, frequenciesCard, spectraCard } from "../figures/shaking.js";
import { eventTraceCard } from "../figures/trace.js";
import {
  atLeast,
  capitalised,
  dateTime,
  duration,
  remarkText,
  sentence,
  significant,
  startAt,
} from "../format.js";
import { card, columns, empty, facts, linkButton, list, notice, unloaded } from "../ui/blocks.js";
import {
  banner,
  driftLevel,
  driftText,
  eventLook,
  groundText,
  verdictTitle,
} from "../ui/condition.js";
import { alertList } from "./alert-row.js";
import { buildingPage, eventPath } from "./building.js";
import { earthquakeLink } from "./earthquakes.js";
import { inspectionCard } from "./inspection.js";
import { actionsCard, judgeButton, rejudgingNotice } from "./rejudging.js";

export const reportLink = (id, event, label, look) =>
  linkButton(label, `${eventPath(id, event.id)}/report?controls=true`, {
    target: "_blank",
    class: look,
  });

export function eventPage(id, eventId) {
  const [path, loadTrace, recall] = [eventPath(id, eventId), eventTraceCard(id), remembered()];
  return buildingPage(id, "Events", 4, async (structure, status) => {
    const [event, digest, inspections, { digests }] = await Promise.all([
      get(path),
      get(`${path}/digest`),
      get(`${path}/inspections`),
      recall("", () => get(`${structurePath(id)}/events`, { details: false, limit: 200 })),
    ]);
    const alerts = status.alerts.filter((alert) => alert.event === event.id);
    const trace = await loadTrace(structure, event, channelsOfNote(structure, event)).catch(
      (error) => unloaded("Measured against predicted", error),
    );
    const dropouts = event.dropouts.map(
      ({ channel, seconds }) => `${channel} missed ${duration(seconds)} of the event.`,
    );
    const limits = [...dropouts, ...event.notes.map(sentence)];
    return [
      event.id !== eventId &&
        notice(
          h("strong", "Joined. "),
          "Samples that came late showed that event to be part of this one.",
        ),
      summary(status, event, digest),
      columns(
        alerts.length > 0 && card("Alerts from this event", null, alertList(alerts)),
        inspectionCard(id, event, inspections),
      ),
      columns(driftCard(event), stiffnessCard(structure, event)),
      loopsCard(structure, event),
      hasCurves(event.after) && curvesCard(structure, event.after),
      columns(
        planCard(structure, event.after, {
          faulty: event.sensor_faults.map((fault) => fault.channel),
          drifts: driftRows(event),
        }),
        frequenciesCard(event),
      ),
      trace,
      columns(accelerationsCard(structure, event), spectraCard(event)),
      earlierEventsCard(digests, digest),
      card("What the figures leave out", null, faultList(event.sensor_faults), list(limits)),
      actionsCard(digest.actions),
    ];
  });
}

/** Those that measured the storeys to inspect. */
function channelsOfNote({ channels }, event) {
  const found = [
    ...event.drifts.filter((drift) => drift.exceeded),
    ...(event.after?.indices ?? []).filter((index) => index.damaged),
  ];
  return channels
    .filter((channel) =>
      found.some(
        ({ storeys, direction }) =>
          direction === channel.direction && storeys.includes(channel.level),
      ),
    )
    .map(({ name }) => name);
}

function summary(status, event, digest) {
  const { id } = status;
  const withdrawn = digest.actions.find(({ what }) => what === "withdrawn");
  const look = eventLook(event, status.alerts);
  const path = eventPath(id, event.id);
  const rescaled = Object.entries(digest.rescaled).map(
    ([channel, factor]) => `${channel} by a factor of ${significant(factor)}`,
  );
  const velocity = event.peak_ground_velocity;
  return banner(
    look,
    verdictTitle(look, event.storeys),
    event.look_first.length > 0 && h("p.lead", h("strong", `${startAt(event.look_first)}.`)),
    withdrawn && notice(h("strong", "Withdrawn by "), remarkText(withdrawn)),
    !withdrawn && rejudgingNotice(status, event, digest.actions),
    event.ongoing &&
      notice(h("strong", "Provisional. "), "The full analysis follows the end of the shaking."),
    rescaled.length > 0 &&
      notice(
        h("strong", "A scale has changed since this analysis: "),
        `${rescaled.join(", ")}. All figures and traces here use the earlier scale.`,
      ),
    list(event.evidence.map(sentence)),
    facts([
      ["Event began", dateTime(event.start)],
      ["Lasted", duration(event.end - event.start)],
      ["Peak ground acceleration", capitalised(groundText(digest))],
      [
        "Peak ground velocity",
        velocity &&
          capitalised(
            atLeast(`${significant(100 * velocity, 2)} cm/s`, digest.peak_ground_at_least),
          ),
      ],
      ["Greatest drift", capitalised(driftText(digest))],
      ["Damage level, by drift", capitalised(driftLevel(digest))],
      ["Baseline", event.baseline ?? "None"],
    ]),
    h(
      "div.tools",
      reportLink(id, event, "Open the report", "primary"),
      linkButton("Download the report", `${path}/report?download=true`),
      linkButton("Download all data", `${path}/event.zip`),
      linkButton("Demands for pelicun", `${path}/demands.csv`),
      !withdrawn && linkButton("Other buildings", earthquakeLink(event.start)),
      !withdrawn && judgeButton(status, event),
    ),
  );
}

function stiffnessCard(structure, event) {
  const { before, during, after } = event;
  const strained = driftRows(event).filter(
    (drift) => !drift.isolator && (drift.exceeded || drift.yielded),
  );
  const earlier = (label, assessment) =>
    assessment && h("details", h("summary", label), assessmentView(structure, assessment));
  const waiting = empty(
    "Cannot tell yet",
    "This needs a baseline, and samples from after the shaking.",
  );
  return card(
    "Damage index after the shaking",
    null,
    after && driftNotice(strained.flatMap(({ storeys }) => storeys)),
    h("div", after ? assessmentView(structure, after) : waiting),
    earlier("During the shaking", during),
    earlier("Before the shaking", before),
  );
}
