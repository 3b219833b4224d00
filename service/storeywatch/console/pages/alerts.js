// A building's alerts, its silences and the test alert.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { mayAdminister, mayOperate } from "../session.js";
import { button, card, empty, hint, notice } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { loadPage } from "../ui/pager.js";
import { alertList, alertRow } from "./alert-row.js";
import { buildingPage } from "./building.js";
import { loadSilences, silencesCard } from "./silences.js";

export function alertsPage(id) {
  const path = structurePath(id);
  return buildingPage(id, "Alerts", 3, async (_, status) => {
    const [{ alerts, turner }, silences, warning] = await Promise.all([
      loadPage("v1/alerts", { structure: id, state: "resolved" }),
      loadSilences(`${path}/silences`),
      unheardWarning(id),
    ]);
    return [
      warning,
      card(
        "Firing",
        mayOperate() && button("Send a test alert", () => askToTest(path)),
        status.alerts.length
          ? alertList(status.alerts)
          : empty("No alert is firing", "A test alert shows whether the next one would reach you."),
      ),
      silencesCard(silences, { id }),
      card(
        "Resolved",
        null,
        alerts.length
          ? h(
              "ul.rows",
              alerts.map((alert) => alertRow(alert)),
            )
          : hint("None yet."),
        turner,
      ),
    ];
  });
}

/** Only an administrator may see the receivers. */
async function unheardWarning(id) {
  if (!mayAdminister()) return null;
  const { receivers } = await get("v1/receivers");
  const hears = ({ enabled, format, structures }) =>
    enabled && format !== "heartbeat" && (!structures.length || structures.includes(id));
  if (receivers.some(hears)) return null;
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
