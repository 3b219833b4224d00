// A building's condition in words. Each has a shape and a name as well as a colour.

import { now } from "../api.js";
import { h } from "../dom.js";
import {
  ago,
  atLeast,
  capitalised,
  dateTime,
  driftPercent,
  inG,
  nameStoreys,
  percent,
  sentence,
} from "../format.js";

export const CONDITIONS = {
  inspect: "Inspect",
  not_judged: "Not judged",
  warning: "Warning",
  cannot_tell: "Cannot tell",
  partly_checked: "Partly checked",
  no_change_seen: "No change seen",
};
export const DECISIONS = {
  inspected: "Inspected",
  restricted_use: "Restricted use",
  unsafe: "Unsafe",
};

/** `look` is a condition, or "plain". */
export const badge = (look, label = CONDITIONS[look] ?? look) =>
  h("span.badge", { class: look }, label);

export const verdictTitle = (condition, storeys) =>
  condition === "inspect" && storeys.length
    ? `Inspect ${nameStoreys(storeys)}`
    : CONDITIONS[condition];

/** The large statement at the top of a page. */
export const banner = (look, title, ...children) =>
  h(
    "section.banner",
    { class: look, "aria-label": "Condition" },
    h("h2", badge(look, title)),
    children,
  );

export const headline = ({ priority, alerts }) =>
  verdictTitle(
    priority,
    alerts.flatMap(({ severity, storeys }) => (severity === "critical" ? storeys : [])),
  );

/** Strong shaking that could not be judged has a name of its own, while its alert fires. */
export const eventLook = ({ id, verdict }, alerts) =>
  verdict === "cannot_tell" && alerts.some(({ kind, event }) => kind === "event" && event === id)
    ? "not_judged"
    : verdict;

export const isQuiet = (verdict) => verdict === "no_change_seen" || verdict === "partly_checked";

/** A row for each storey; or for each run between sensors, where a result has only those. */
export const storeyRows = ({ by_storey, indices }) =>
  by_storey.length ? by_storey.map((row) => ({ ...row, storeys: [row.storey] })) : indices;

/** The rows that show a loss: single storeys, and runs in which no one storey can be named. */
export function losses(assessment) {
  const isChanged = ({ finding }) => finding === "changed";
  const named = storeyRows(assessment).filter(isChanged);
  const isNamed = ({ storeys, direction }) =>
    named.some((row) => row.direction === direction && storeys.includes(row.storeys[0]));
  return [...named, ...assessment.indices.filter((run) => isChanged(run) && !isNamed(run))];
}

export const worstFirst = (alerts) =>
  alerts.toSorted(
    (a, b) =>
      Number(b.severity === "critical") - Number(a.severity === "critical") ||
      b.started - a.started,
  );

/** s. Samples that arrive this long after their stamp are a replay, a backlog or a wrong clock. */
const BEHIND = 300;
const DAY = 86_400;

export const isBehind = ({ receiving, clock }) =>
  receiving && clock !== null && now() - clock > BEHIND;

/** Why the indices are not those of the present moment; null if they are. */
export function staleness({ heard, receiving, damage }) {
  if (!heard) return "No samples have arrived yet.";
  if (!receiving) return `No samples are arriving. The last came ${ago(heard)}.`;
  return damage.stale && damage.end
    ? `The newest result is of samples from ${ago(damage.end)}.`
    : null;
}

/** How old the data are, by their own stamps: a backlog that arrives now is still old. */
export function dataAge(status) {
  const { recording, last_record, clock, newest_sample, heard, receiving } = status;
  if (recording === "triggered")
    return h(
      "span",
      {
        class:
          last_record && status.condition === "cannot_tell" && now() - last_record > DAY && "late",
      },
      last_record ? `Last record received ${ago(last_record)}` : "No record yet",
    );
  const newest = clock ?? newest_sample;
  if (newest === null) return h("span", "No samples yet");
  const lead = heard && !receiving ? "Silent: last samples from" : "Samples from";
  return h("span", { class: (!receiving || isBehind(status)) && "late" }, `${lead} ${ago(newest)}`);
}

/** What the newest assessment says, in a sentence. */
export function finding(status) {
  const { damage, last_event } = status;
  if (status.recording === "triggered") {
    const isLapsed = last_event && isQuiet(last_event.verdict) && !isQuiet(status.condition);
    return sentence(isLapsed || !last_event ? damage.reason : last_event.reason);
  }
  const damaged = losses(damage);
  if (damaged.length) {
    const worst = Math.max(...damaged.map((index) => index.index));
    const where = nameStoreys(damaged.flatMap((index) => index.storeys));
    return `The last window shows a loss of ${damaged.length > 1 ? "up to " : ""}${percent(worst, 0)} in ${where}.`;
  }
  if (damage.verdict === "changed") return sentence(damage.reason ?? "the building has changed");
  if (staleness(status)) return staleness(status);
  if (isQuiet(damage.verdict) && !isQuiet(status.condition))
    return `The newest result is of samples from ${ago(damage.end)}.`;
  if (isQuiet(damage.verdict))
    return `The building vibrates as it did in its baseline. ${sentence(damage.reason ?? "no storey shows a loss")}`;
  return sentence(damage.reason ?? "the last window neither shows a loss nor rules one out");
}

/** The next three take an event's digest. */
export const groundText = ({ peak_ground_acceleration: peak, peak_ground_at_least }) =>
  peak === null ? "not measured" : atLeast(inG(peak), peak_ground_at_least);

export const driftText = ({ drift }) =>
  drift
    ? `${atLeast(driftPercent(drift.ratio), drift.at_least, drift.estimated)} in ${nameStoreys(drift.storeys)}`
    : "not measured";

export const driftLevel = ({ level, drift }) => levelText(level, Boolean(drift?.at_least));

/** A lower bound that reaches no level says nothing of the damage. */
export const levelText = (level, isBound) =>
  !level || (level === "none" && isBound) ? "not known" : atLeast(level, isBound);

export const eventFigures = (digest) =>
  capitalised(
    `ground ${groundText(digest)} · drift ${driftText(digest)} (damage level ${driftLevel(digest)})`,
  );

/** Who has gone, and what they decided. The decision is always shown as theirs. */
export const inspectionText = ({ engineer, decision, date }) =>
  decision
    ? `${DECISIONS[decision]}, decided by ${engineer} on ${date}`
    : `${engineer} is inspecting`;

/** The building's standing decision, set apart from what the sensors say. */
export const placard = (standing) =>
  standing && h("span.placard", { class: standing.decision }, inspectionText(standing));

export const missedText = (start) =>
  `Its samples are missing for the shaking of ${dateTime(start)}, which raised alerts elsewhere.`;
