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

/** s by which an alert may follow its cause before both times are shown. */
const PROMPT = 600;

/** Lists are in the order of raising, which for a late upload is long after the shaking. */
function raisedText({ started, timeline }) {
  const raised = timeline[0]?.time ?? started;
  const cause = Math.abs(raised - started) > PROMPT ? `, for samples of ${dateTime(started)}` : "";
  return `Raised ${dateTime(raised)}${cause}`;
}

export const silencedText = ({ held, silenced_until }) =>
  `${held ? "Not sent:" : "Further messages are"} silenced until ${dateTime(silenced_until)}`;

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
      h("small", badge(alertLook(alert), alertTitle(alert)), ` ${raisedText(alert)}`),
      acknowledged && h("small", `Acknowledged by ${remarkText(acknowledged)}`),
      silenced_until && h("small.late", silencedText(alert)),
      resolved && h("small", resolutionText(alert)),
    ),
    h(
      "div.tools",
      acknowledged ? resolveButton(alert) : acknowledgeButton(alert),
      linkButton("Evidence", buildingLink(alert.structure, `/alerts/${alert.id}`)),
    ),
  );
}

const alertPath = ({ structure, id }) => `${structurePath(structure)}/alerts/${id}`;

/** An acknowledgement is of the news that the person saw. Worse news is shown, and asked about. */
function askToAcknowledge(alert) {
  const body = { revision: alert.revision };
  const news = h("p", sentence(alert.summary));
  const send = async () => {
    const present = await request("POST", `${alertPath(alert)}/acknowledge`, body);
    if (present.acknowledged || present.state === "resolved") return;
    body.revision = present.revision;
    news.textContent = sentence(present.summary);
    throw new Error(
      "not acknowledged, as worse news has just come. Read it, and acknowledge again",
    );
  };
  askToChange(
    { title: "Acknowledge the alert", action: "Acknowledge", done: "Acknowledged", send },
    news,
    hint("This tells others that you have taken it on. The alert stays open."),
    signature(body),
  );
}

function askToResolve(alert) {
  const body = {};
  const send = () => request("POST", `${alertPath(alert)}/resolve`, body);
  askToChange(
    { title: "Resolve the alert", action: "Resolve", done: "Resolving", grave: true, send },
    h("p", sentence(alert.summary)),
    hint("Do this after an inspection. If the cause is still seen, a new alert fires."),
    signature(body, "What was found"),
  );
}

export const acknowledgeButton = (alert) =>
  mayOperate() &&
  alert.state === "firing" &&
  !alert.acknowledged &&
  button("Acknowledge", () => askToAcknowledge(alert), "primary");

export const resolveButton = (alert) =>
  mayOperate() && alert.state === "firing" && button("Resolve", () => askToResolve(alert));
