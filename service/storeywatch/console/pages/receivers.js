// Where notifications go.

import { request } from "../api.js";
import { h } from "../dom.js";
import { duration, nameOf, sentence } from "../format.js";
import { alertKinds, kindTitle } from "../session.js";
import { button, card, empty, notice, table } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge } from "../ui/condition.js";
import { revealSecret } from "../ui/dialog.js";
import {
  checkbox,
  checkboxes,
  field,
  ID_RULE,
  select,
  selectInput,
  textInput,
} from "../ui/fields.js";

const FORMATS = {
  webhook: ["Signed webhook", "Each message is posted here as JSON."],
  slack: ["Slack", "A channel's incoming webhook."],
  apprise: [
    "E-mail, SMS or pager",
    "An Apprise URL, such as mailtos://user:password@host?to=me@example.org",
  ],
  heartbeat: ["Heartbeat", "It is fetched each minute while all is well, for a dead-man's switch."],
};
const SEVERITIES = [
  ["critical", "Critical"],
  ["warning", "Warning"],
];
/** s. */
const DELAYS = [300, 600, 900, 1800, 3600];
const FROM_ENVIRONMENT = "environment";

export function receiversCard({ receivers, warnings }, structures) {
  const row = (receiver) => {
    const { name, reaches, format, enabled } = receiver;
    return [
      [h("strong", name), " ", !enabled && badge("warning", "Off")],
      [
        FORMATS[format]?.[0] ?? format,
        h("small", reaches.join(", ")),
        receiver.warnings.map((warning) => h("small.late", sentence(warning))),
      ],
      format === "heartbeat" ? "None" : alertsOf(receiver),
      receiver.structures.join(", ") || "All",
      h(
        "div.tools",
        button("Test", () => askToTest(receiver)),
        name === FROM_ENVIRONMENT
          ? h("small", "Set by STOREYWATCH_WEBHOOK_URL")
          : [
              button("Edit", () => askToSave(receivers, structures, receiver)),
              button("Remove", () => askToRemove(name)),
            ],
      ),
    ];
  };
  return card(
    "Receivers",
    button(
      "Add a receiver",
      () => askToSave(receivers, structures),
      !receivers.length && "primary",
    ),
    receivers.length
      ? [
          warnings.map((warning) => notice(sentence(warning))),
          table(["Name", "Sends to", "Alerts", "Buildings", ""], receivers.map(row)),
        ]
      : empty(
          "Nobody is told of alerts",
          "Add an e-mail address, a pager, Slack or a webhook. Until then, alerts show only in this console.",
        ),
  );
}

const alertsOf = ({ kinds, severities, remind_after, escalate_after, felt }) => [
  kinds.map(kindTitle).join(", ") || "All kinds",
  severities.length === 1 && h("small", `Only ${severities[0]}`),
  escalate_after && h("small", `Only if unacknowledged for ${duration(escalate_after)}`),
  remind_after && h("small", `Reminded after ${duration(remind_after)}`),
  felt && h("small", "Also felt events with no change"),
];

const NEW = {
  format: "webhook",
  kinds: [],
  severities: [],
  structures: [],
  remind_after: null,
  escalate_after: null,
  felt: false,
  enabled: true,
};

/** Without `stored`, a new receiver. */
function askToSave(receivers, structures, stored) {
  const typed = Object.fromEntries(Object.keys(NEW).map((key) => [key, (stored ?? NEW)[key]]));
  const send = async () => {
    const { name, ...receiver } = typed;
    if (receivers.some((each) => each.name === name))
      throw new Error(`there is a receiver named ${name} already`);
    const { secret } = await request(
      stored ? "PATCH" : "PUT",
      `v1/receivers/${stored?.name ?? name}`,
      receiver,
    );
    const advice = "The receiver checks signatures with this. It is shown only now.";
    if (secret) revealSecret("The webhook's secret", advice, secret);
  };
  const url = field(
    "URL",
    textInput(typed, "url", { required: !stored, placeholder: stored && "unchanged" }),
    " ",
  );
  const delay = (key, label, never, help) => {
    const times = [...new Set([...DELAYS, typed[key] ?? DELAYS[0]])];
    const options = [
      [null, never],
      ...times.map((seconds) => [seconds, `After ${duration(seconds)}`]),
    ];
    return field(label, selectInput(typed, key, options), help);
  };
  const tick = (key, label) => h("label", checkbox(typed, key), label);
  const buildings = new Map([
    ...typed.structures.map((id) => [id, id]),
    ...structures.map((each) => [each.id, nameOf(each)]),
  ]);
  const filters = h(
    "div.pile",
    checkboxes("Only these kinds", typed, "kinds", [...alertKinds]),
    checkboxes("Only these severities", typed, "severities", SEVERITIES),
    checkboxes(
      "Only these buildings",
      typed,
      "structures",
      [...buildings],
      "A group with nothing ticked lets everything through.",
    ),
    delay("remind_after", "Remind", "Never", "Of a critical alert that nobody has acknowledged."),
    delay(
      "escalate_after",
      "Tell",
      "At once",
      "A later one hears only critical alerts that nobody has acknowledged.",
    ),
    h("div.choices", tick("felt", "Also say when shaking was felt and no change was seen")),
  );
  const choose = (format) => {
    typed.format = format;
    url.lastChild.textContent = FORMATS[format][1];
    filters.hidden = format === "heartbeat";
  };
  choose(typed.format);
  const formats = Object.entries(FORMATS).map(([format, [label]]) => [format, label]);
  askToChange(
    stored
      ? { title: `Edit ${stored.name}`, action: "Save", send, done: "Saved" }
      : { title: "Add a receiver", action: "Add", send },
    !stored &&
      field(
        "Name",
        textInput(typed, "name", { required: true, ...ID_RULE }),
        "Letters, digits, - and _.",
      ),
    field("Format", select(formats, typed.format, choose)),
    url,
    filters,
    stored && h("div.choices", tick("enabled", "Send to this receiver")),
  );
}

function askToTest({ name, reaches }) {
  const send = async () => {
    const { deliveries } = await request("POST", `v1/receivers/${name}/test`);
    const failures = deliveries
      .filter(({ outcome }) => outcome !== "delivered")
      .map(({ recipient, detail }) => sentence(`not delivered to ${recipient || name}: ${detail}`));
    if (failures.length) throw new Error(failures.join(" "));
  };
  askToChange(
    { title: `Test ${name}`, action: "Send", send, done: "Delivered" },
    h("p", `One test goes to ${reaches.join(", ")}, and may page whoever is on call.`),
  );
}

function askToRemove(name) {
  const send = () => request("DELETE", `v1/receivers/${name}`);
  askToChange(
    { title: `Remove ${name}`, action: "Remove", send, done: "Removed", grave: true },
    h("p", "It will get no more alerts."),
  );
}
