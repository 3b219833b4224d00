// Tokens for people and for loggers.

import { request } from "../api.js";
import { h } from "../dom.js";
import { dateTime, nameOf } from "../format.js";
import { session } from "../session.js";
import { button, card, empty, table } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { revealSecret } from "../ui/dialog.js";
import { checkboxes, field, select, selectInput, textInput } from "../ui/fields.js";

export const ROLES = {
  admin: "Administrator",
  operator: "Operator",
  read: "Reader",
  ingest: "Logger",
};
const RIGHTS = {
  operator: "reads, and handles alerts",
  read: "only reads",
  ingest: "sends one building's samples",
};

export function tokensCard(tokens, structures) {
  if (!session.protected) {
    const advice =
      "Anyone on this machine is the administrator. Start the service with STOREYWATCH_TOKEN to use tokens.";
    return card("Tokens", null, empty("The service checks no tokens", advice));
  }
  const rows = tokens.map(({ id, name, role, structure, structures: seen, created }) => [
    h("strong", name),
    [ROLES[role], structure || seen?.join(", ")].filter(Boolean).join(" of "),
    dateTime(created),
    button("Revoke", () => askToRevoke(id, name)),
  ]);
  return card(
    "Tokens",
    button("Make a token", () => askForToken(structures)),
    rows.length
      ? table(["Name", "Role", "Made", ""], rows)
      : empty(
          "Only the administrator's token exists",
          "Give each person and each logger their own, so that one can be revoked alone.",
        ),
  );
}

/** @param {{role: "operator" | "read" | "ingest", name: string}} preset */
export function askForToken(structures, preset = { role: "operator", name: "" }) {
  const typed = { structure: structures[0]?.id, structures: [], ...preset };
  const options = structures.map((each) => [each.id, nameOf(each)]);
  const building = field("Building", selectInput(typed, "structure", options));
  const buildings = checkboxes(
    "Only these buildings",
    typed,
    "structures",
    options,
    "For an owner. With none ticked, it sees them all.",
  );
  const choose = (role) => {
    typed.role = role;
    building.hidden = role !== "ingest";
    buildings.hidden = !building.hidden;
  };
  choose(typed.role);
  const send = async () => {
    const { name, role, structure } = typed;
    const [first, ...others] = typed.structures;
    const { token } = await request("POST", "v1/tokens", {
      name,
      role,
      structure: role === "ingest" ? structure : null,
      structures: role !== "ingest" && first ? [first, ...others] : null,
    });
    revealSecret(`The token for ${typed.name}`, "Copy it now. It is not shown again.", token);
  };
  const check = () => ({
    structure: typed.role === "ingest" && !typed.structure && "add a building first",
  });
  const roles = Object.entries(RIGHTS).map(([role, rights]) => [role, `${ROLES[role]}: ${rights}`]);
  askToChange(
    { title: "Make a token", action: "Make", send, check },
    field(
      "Name",
      textInput(typed, "name", { required: true, maxlength: 100 }),
      "It is recorded with whatever the token does.",
    ),
    field("Role", select(roles, typed.role, choose)),
    building,
    buildings,
  );
}

function askToRevoke(id, name) {
  const send = () => request("DELETE", `v1/tokens/${id}`);
  askToChange(
    { title: `Revoke ${name}`, action: "Revoke", send, done: "Revoked", grave: true },
    h("p", "The token stops working at once."),
  );
}
