// Who hears of alerts, whether they did, and who may sign in.

import { get } from "../api.js";
import { h } from "../dom.js";
import { dateTime, NONE } from "../format.js";
import { mayAdminister, session, signOut } from "../session.js";
import { button, card, empty, page, table } from "../ui/blocks.js";
import { badge } from "../ui/condition.js";
import { ask } from "../ui/dialog.js";
import { loadPage } from "../ui/pager.js";
import { buildingLink } from "./building.js";
import { receiversCard } from "./receivers.js";
import { ROLES, tokensCard } from "./tokens.js";

const OUTCOMES = {
  delivered: ["no_change_seen", "Delivered"],
  retrying: ["warning", "Retrying"],
  abandoned: ["inspect", "Given up"],
  dropped: ["plain", "No longer needed"],
};

export function settingsPage() {
  async function render() {
    const secrets = mayAdminister() ? ["v1/structures", "v1/receivers", "v1/tokens"] : [];
    const [log, fleet, receivers, issued] = await Promise.all([
      !session.structures?.length && loadPage("v1/deliveries"),
      ...secrets.map((path) => get(path)),
    ]);
    const leave = () =>
      ask(
        { title: "Sign out", action: "Sign out", submit: signOut },
        h("p", "You will need a token to sign in again."),
      );
    return page(
      "Settings",
      h(
        "header.title",
        h("h1", "Settings"),
        session.protected &&
          h(
            "span.now",
            mayAdminister() ? ROLES.admin : `${ROLES[session.role]}: ${session.name}`,
            button("Sign out", leave),
          ),
      ),
      receivers && receiversCard(receivers, fleet.structures),
      issued && tokensCard(issued.tokens, fleet.structures),
      log && logCard(log),
    );
  }
  return { render, every: 4 };
}

function logCard({ deliveries, turner }) {
  const rows = deliveries.map((attempt) => [
    dateTime(attempt.time),
    [
      badge(
        OUTCOMES[attempt.outcome]?.[0] ?? "plain",
        OUTCOMES[attempt.outcome]?.[1] ?? attempt.outcome,
      ),
      h("small", `Attempt ${attempt.attempt}: ${attempt.detail}`),
    ],
    [attempt.receiver, attempt.recipient && h("small", attempt.recipient)],
    attempt.structure
      ? h("a", { href: buildingLink(attempt.structure, "/alerts") }, attempt.structure)
      : NONE,
    [attempt.summary, h("small", attempt.type)],
  ]);
  const nothing = empty(
    "Nothing has been sent yet",
    "Test a receiver, or send a test alert from a building's Alerts tab.",
  );
  return card(
    "Delivery log",
    null,
    rows.length ? table(["Time", "Outcome", "Receiver", "Building", "Message"], rows) : nothing,
    turner,
  );
}
