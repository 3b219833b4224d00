// One alert in a list, and what can be done about it.

import { request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, remarkText, sentence } from "../format.js";
import { kindTitle, mayOperate } from "../session.js";
import { button, hint, linkButton } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge, worstFirst } from "../ui/condition.js";
import { signature } from "../ui/fields.js";
import { buildingLink } from "./building.js";

const RESOLUTIONS = {
  recovered: "Cleared by itself",
  revised: "Withdrawn by a later analysis",
  baseline: "Hidden by a new baseline, not seen to recover",
  deleted: "Ended when the building was deleted",
};

export const resolutionText = ({ closed, resolution, resolved }) =>
  closed
    ? `Resolved by ${remarkText(closed)}`
    : `${RESOLUTIONS[resolution] ?? "Resolved"}, ${dateTime(resolved)}`;

export function alertLook({ state, severity }) {
  if (state === "resolved") return "plain";
  return severity === "critical" ? "inspect" : "warning";
}

export function alertTitle({ kind, state, severity, confirmed }) {
  const standing = state === "resolved" ? state : confirmed ? severity : "unconfirmed";
  return `${kindTitle(kind)}, ${standing}`;
}

export const alertList = (alerts) =>
  h(
    "ul.rows",
    worstFirst(alerts).map((alert) => alertRow(alert)),
  );

/** With the `names` of the buildings, it says whose alert it is. */
export function alertRow(alert, names) {
  const { structure, acknowledged, resolved, silenced_until } = alert;
  return h(
    "li",
    { "data-key": alert.id },
    h(
      "div",
      names && h("a", { href: buildingLink(structure) }, names.get(structure) ?? structure),
      h("p", sentence(alert.summary)),
      h("small", badge(alertLook(alert), alertTitle(alert)), ` Since ${dateTime(alert.started)}`),
      acknowledged && h("small", `Acknowledged by ${remarkText(acknowledged)}`),
      silenced_until && h("small.late", `Not sent: silenced until ${dateTime(silenced_until)}`),
      resolved && h("small", resolutionText(alert)),
    ),
    h(
      "div.tools",
      acknowledged ? resolveButton(alert) : acknowledgeButton(alert),
      linkButton("Evidence", buildingLink(alert.structure, `/alerts/${alert.id}`)),
    ),
  );
}

function askAbout(alert, verb, options, advice, noteLabel) {
  // An acknowledgement is of the news that the person saw.
  const body = verb === "acknowledge" ? { revision: alert.revision } : {};
  const send = () =>
    request("POST", `${structurePath(alert.structure)}/alerts/${alert.id}/${verb}`, body);
  askToChange(
    { ...options, send },
    h("p", sentence(alert.summary)),
    hint(advice),
    signature(body, noteLabel),
  );
}

export function acknowledgeButton(alert) {
  const options = { title: "Acknowledge the alert", action: "Acknowledge", done: "Acknowledged" };
  const open = () =>
    askAbout(
      alert,
      "acknowledge",
      options,
      "This tells others that you have taken it on. The alert stays open.",
    );
  return (
    mayOperate() &&
    alert.state === "firing" &&
    !alert.acknowledged &&
    button("Acknowledge", open, "primary")
  );
}

export function resolveButton(alert) {
  const options = { title: "Resolve the alert", action: "Resolve", done: "Resolving", grave: true };
  const advice = "Do this after an inspection. If the cause is still seen, a new alert fires.";
  const open = () => askAbout(alert, "resolve", options, advice, "What was found");
  return mayOperate() && alert.state === "firing" && button("Resolve", open);
}
