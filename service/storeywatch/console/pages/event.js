// One event: its verdict and all the evidence for it. Notifications link here.

import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { driftCard, loopsCard } from "../figures/drifts.js";
import { earlierEventsCard } from "../figures/earlier-events.js";
import { assessmentView, driftNotice } from "../figures/elevation.js";
import { planCard } from "../figures/plan.js";
import { faultList } from "../figures/sensors.js";
import { accelerationsCard, frequenciesCard, spectraCard } from "../figures/shaking.js";
import { eventTraceCard } from "../figures/trace.js";
import { atLeast, capitalised, dateTime, duration, sentence, significant } from "../format.js";
import { card, columns, empty, facts, linkButton, list, notice, unloaded } from "../ui/blocks.js";
import { banner, driftLevel, driftText, groundText, verdictTitle } from "../ui/condition.js";
import { alertList } from "./alert-row.js";
import { buildingPage, eventPath } from "./building.js";
import { earthquakeLink } from "./earthquakes.js";
import { inspectionCard } from "./inspection.js";

export const reportLink = (id, event, label, look) =>
  linkButton(label, `${eventPath(id, event.id)}/report?controls=true`, {
    target: "_blank",
    class: look,
  });

export function eventPage(id, eventId) {
  const [path, loadTrace, recall] = [eventPath(id, eventId), eventTraceCard(id), remembered()];
  return buildingPage(id, "Events", 4, async (structure, status) => {
    const [event, digest, { inspections }, { digests }] = await Promise.all([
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
      summary(id, event, digest),
      columns(
        alerts.length > 0 && card("Alerts from this event", null, alertList(alerts)),
        inspectionCard(id, event, inspections),
      ),
      columns(driftCard(event), stiffnessCard(structure, event)),
      loopsCard(structure, event),
      columns(
        planCard(structure, event.after, {
          faulty: event.sensor_faults.map((fault) => fault.channel),
          drifts: event.drifts,
        }),
        frequenciesCard(event),
      ),
      trace,
      columns(accelerationsCard(structure, event), spectraCard(event)),
      earlierEventsCard(digests, digest),
      card("What the figures leave out", null, faultList(event.sensor_faults), list(limits)),
    ];
  });
}

/** Those that measured the storeys to inspect. */
function channelsOfNote({ channels }, { drifts, after }) {
  const found = [
    ...drifts.filter((drift) => drift.exceeded),
    ...(after?.indices ?? []).filter((index) => index.damaged),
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

function summary(id, event, digest) {
  const path = eventPath(id, event.id);
  const rescaled = Object.entries(digest.rescaled).map(
    ([channel, factor]) => `${channel} by a factor of ${significant(factor)}`,
  );
  const velocity = event.peak_ground_velocity;
  return banner(
    event.verdict,
    verdictTitle(event.verdict, event.storeys),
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
      linkButton("Other buildings", earthquakeLink(event.start)),
    ),
  );
}

function stiffnessCard(structure, { before, during, after, drifts }) {
  const strained = drifts.filter((drift) => !drift.isolator && (drift.exceeded || drift.yielded));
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
