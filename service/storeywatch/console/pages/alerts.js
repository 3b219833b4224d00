// A building's alerts, its silences and the test alert.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, remarkText } from "../format.js";
import { mayAdminister, mayOperate } from "../session.js";
import { button, card, empty, hint, notice } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { worstFirst } from "../ui/condition.js";
import { checkboxes, field, selectInput, signature } from "../ui/fields.js";
import { pager } from "../ui/pager.js";
import { ALERT_KINDS, alertRow } from "./alert-row.js";
import { buildingPage } from "./building.js";

const DURATIONS = [
  [3600, "1 hour"],
  [14_400, "4 hours"],
  [43_200, "12 hours"],
  [86_400, "1 day"],
  [604_800, "1 week"],
];

export function alertsPage(id) {
  const path = structurePath(id);
  const loadPage = pager(`${path}/alerts`);
  return buildingPage(id, "Alerts", 3, async (_, status) => {
    const [{ alerts, turner }, { silences }, warning] = await Promise.all([
      loadPage(),
      get(`${path}/silences`),
      unheardWarning(id),
    ]);
    const past = alerts.filter((alert) => alert.state === "resolved");
    return [
      warning,
      card(
        "Firing",
        mayOperate() && button("Send a test alert", () => askToTest(path)),
        status.alerts.length
          ? h("ul.rows", worstFirst(status.alerts).map(alertRow))
          : empty("No alert is firing", "A test alert shows whether the next one would reach you."),
      ),
      card(
        "Silences",
        mayOperate() && button("Silence", () => askToSilence(path)),
        silences.length
          ? h(
              "ul.rows",
              silences.map((silence) => silenceRow(path, silence)),
            )
          : hint("None. Set one before work on the sensors, so that nobody is woken by it."),
      ),
      card(
        "Resolved",
        null,
        past.length
          ? h("ul.rows", past.map(alertRow))
          : hint(turner ? "None on this page." : "None yet."),
        turner,
      ),
    ];
  });
}

/** Only an administrator may see the receivers. */
async function unheardWarning(id) {
  if (!mayAdminister()) return null;
  const { receivers } = await get("v1/receivers");
  if (receivers.some(({ structures }) => !structures.length || structures.includes(id)))
    return null;
  return notice(
    h("strong", "Nobody is told of this building's alerts. "),
    h("a", { href: "#/settings" }, "Add a receiver"),
    ".",
  );
}

function askToTest(path) {
  const send = () => request("POST", `${path}/alerts/test`);
  askToChange(
    {
      title: "Send a test alert",
      action: "Send",
      send,
      done: "Queued. The delivery log in Settings shows who got it.",
    },
    h(
      "p",
      "It goes to every receiver of this building, marked as a test, and may page whoever is on call.",
    ),
  );
}

function askToSilence(path) {
  // Work on sensors is the usual reason, and it must not hide an earthquake.
  const body = { seconds: DURATIONS[0][0], kinds: ["residual", "sensor", "silence"] };
  const send = async () => {
    if (!body.kinds.length) throw new Error("tick at least one kind of alert");
    await request("POST", `${path}/silences`, body);
  };
  askToChange(
    { title: "Silence notifications", action: "Silence", send, done: "Silenced" },
    hint(
      "Alerts are still raised and shown here. One that is still firing at the end is sent then.",
    ),
    field("For", selectInput(body, "seconds", DURATIONS)),
    checkboxes("Kinds", body, "kinds", Object.entries(ALERT_KINDS)),
    signature(body, "Why"),
  );
}

function silenceRow(path, { id, until, kinds, created }) {
  const send = () => request("DELETE", `${path}/silences/${id}`);
  const end = () =>
    askToChange(
      { title: "End the silence", action: "End now", send, done: "Ended" },
      h("p", "Alerts that it holds back will be sent."),
    );
  return h(
    "li",
    h(
      "div",
      h(
        "p",
        `Until ${dateTime(until)}: ${kinds.map((kind) => ALERT_KINDS[kind].toLowerCase()).join(", ")}`,
      ),
      h("small", `Set by ${remarkText(created)}`),
    ),
    h("div.tools", mayOperate() && button("End", end)),
  );
}
