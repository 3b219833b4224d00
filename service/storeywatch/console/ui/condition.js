// A building's condition in words. Each has a shape and a name as well as a colour.

import { now } from "../api.js";
import { h } from "../dom.js";
import { ago, nameStoreys, percent, sentence } from "../format.js";

export const CONDITIONS = {
  inspect: "Inspect",
  warning: "Warning",
  cannot_tell: "Cannot tell",
  no_change_seen: "No change seen",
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

export function headline(status) {
  const critical = status.alerts.filter((alert) => alert.severity === "critical");
  return verdictTitle(
    status.condition,
    critical.flatMap((alert) => alert.storeys),
  );
}

export const worstFirst = (alerts) =>
  alerts.toSorted(
    (a, b) => (b.severity === "critical") - (a.severity === "critical") || b.started - a.started,
  );

/** s. Samples that arrive this long after their stamp are a replay, a backlog or a wrong clock. */
const BEHIND = 300;

export const isBehind = ({ receiving, clock }) =>
  receiving && clock !== null && now() - clock > BEHIND;

/** Why the indices are not those of the present moment; null if they are. */
export function staleness({ heard, receiving, damage, assessed_at }) {
  if (!heard) return "No samples have arrived yet.";
  if (!receiving) return `No samples are arriving. The last came ${ago(heard)}.`;
  return damage.stale ? `The last assessment was made ${ago(assessed_at)}.` : null;
}

/** What the newest assessment says, in a sentence. */
export function finding(status) {
  const { damage } = status;
  const damaged = damage.indices.filter((index) => index.damaged);
  if (damaged.length) {
    const worst = Math.max(...damaged.map((index) => index.index));
    const where = nameStoreys(damaged.flatMap((index) => index.storeys));
    return `The last window shows a loss of ${damaged.length > 1 ? "up to " : ""}${percent(worst, 0)} in ${where}.`;
  }
  if (staleness(status)) return staleness(status);
  if (damage.status !== "assessed") return sentence(damage.reason);
  return "No assessed storey has lost stiffness beyond its threshold.";
}
