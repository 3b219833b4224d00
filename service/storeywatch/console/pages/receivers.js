// Where notifications go.

import { request } from "../api.js";
import { h } from "../dom.js";
import { nameOf } from "../format.js";
import { button, card, empty, table } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { revealSecret } from "../ui/dialog.js";
import { checkboxes, field, ID_RULE, selectInput, textInput } from "../ui/fields.js";
import { ALERT_KINDS } from "./alert-row.js";

const FORMATS = { webhook: "Signed webhook", slack: "Slack" };
const FROM_ENVIRONMENT = "environment";

export function receiversCard(receivers, structures) {
  const rows = receivers.map(({ name, host, format, kinds, severities, structures: ids }) => [
    h("strong", name),
    [FORMATS[format], h("small", host)],
    [
      kinds.map((kind) => ALERT_KINDS[kind]).join(", ") || "All kinds",
      severities.length === 1 && h("small", `Only ${severities[0]}`),
    ],
    ids.join(", ") || "All",
    name === FROM_ENVIRONMENT
      ? h("small", "Set by STOREYWATCH_WEBHOOK_URL")
      : button("Remove", () => askToRemove(name)),
  ]);
  return card(
    "Receivers",
    button("Add a receiver", () => askToAdd(receivers, structures), !rows.length && "primary"),
    rows.length
      ? table(["Name", "Sends to", "Alerts", "Buildings", ""], rows)
      : empty(
          "Nobody is told of alerts",
          "Add a Slack channel or a webhook. Until then, alerts show only in this console.",
        ),
  );
}

function askToAdd(receivers, structures) {
  const typed = { format: "webhook", kinds: [], severities: [], structures: [] };
  const send = async () => {
    const { name, ...receiver } = typed;
    if (receivers.some((each) => each.name === name))
      throw new Error(`there is a receiver named ${name} already`);
    const { secret } = await request("PUT", `v1/receivers/${name}`, receiver);
    if (secret)
      revealSecret(
        "The webhook's secret",
        "The receiver checks signatures with this. It is shown only now.",
        secret,
      );
  };
  askToChange(
    { title: "Add a receiver", action: "Add", send },
    field(
      "Name",
      textInput(typed, "name", { required: true, ...ID_RULE }),
      "Letters, digits, - and _.",
    ),
    field("Format", selectInput(typed, "format", Object.entries(FORMATS))),
    field("URL", textInput(typed, "url", { type: "url", required: true })),
    checkboxes("Only these kinds", typed, "kinds", Object.entries(ALERT_KINDS)),
    checkboxes("Only these severities", typed, "severities", [
      ["critical", "Critical"],
      ["warning", "Warning"],
    ]),
    checkboxes(
      "Only these buildings",
      typed,
      "structures",
      structures.map((each) => [each.id, nameOf(each)]),
      "A group with nothing ticked lets everything through.",
    ),
  );
}

function askToRemove(name) {
  const send = () => request("DELETE", `v1/receivers/${name}`);
  askToChange(
    { title: `Remove ${name}`, action: "Remove", send, done: "Removed", grave: true },
    h("p", "It will get no more alerts."),
  );
}
