// Silences: those that hold now, those that are planned, and the record of those that have ended.

import { linkWith, view } from "../address.js";
import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, remarkText, ZONE } from "../format.js";
import { alertKinds, kindTitle, mayOperate } from "../session.js";
import { button, card, hint, linkButton } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge } from "../ui/condition.js";
import { checkboxes, field, selectInput, signature, textInput } from "../ui/fields.js";
import { buildingLink } from "./building.js";

const DURATIONS = [
  [3600, "1 hour"],
  [14_400, "4 hours"],
  [43_200, "12 hours"],
  [86_400, "1 day"],
  [604_800, "1 week"],
];
const STATES = {
  active: ["warning", "Holding now"],
  planned: ["plain", "Planned"],
  ended: ["plain", "Ended"],
};

export const loadSilences = async (path) =>
  (await get(path, { all: view().silences === "all" })).silences;

const kindsText = (kinds) =>
  [...alertKinds.keys()].every((kind) => kinds.includes(kind))
    ? "every kind"
    : kinds.map((kind) => kindTitle(kind).toLowerCase()).join(", ");

/** What some active silences hold back, each with its own end. */
export const silenceText = (silences) =>
  silences
    .map(({ until, kinds }) => `Silenced until ${dateTime(until)}: ${kindsText(kinds)}`)
    .join(". ");

/**
 * Of the building `id`, or else of the buildings in `names`.
 * @param {any[]} silences
 * @param {{id?: string, names?: Map<string, string>}} scope
 */
export function silencesCard(silences, { id, names }) {
  const withRecord = view().silences === "all";
  const where = id ? "" : " on a building's Alerts tab";
  return card(
    "Silences",
    [
      linkButton(
        withRecord ? "Hide ended ones" : "Show ended ones",
        linkWith({ silences: !withRecord && "all" }),
      ),
      id && mayOperate() && button("Silence", () => askToSilence(id)),
    ],
    silences.length
      ? h(
          "ul.rows",
          silences.map((silence) => silenceRow(silence, names)),
        )
      : hint(`None. Set one${where} before work on the sensors, so that nobody is woken by it.`),
  );
}

function askToSilence(id) {
  // Work on sensors is the usual reason, and it must not hide an earthquake.
  const kinds = ["residual", "sensor", "silence", "clock", "unassessed"];
  const body = {
    seconds: Number(DURATIONS[0][0]),
    /** @type {any} The service names the kinds, and `send` checks that one is ticked. */
    kinds: kinds.filter((kind) => alertKinds.has(kind)),
    start: "",
  };
  const send = async () => {
    if (!body.kinds.length) throw new Error("tick at least one kind of alert");
    const start = body.start ? new Date(body.start).getTime() / 1000 : undefined;
    await request("POST", `${structurePath(id)}/silences`, { ...body, start });
  };
  askToChange(
    { title: "Silence notifications", action: "Silence", send, done: "The silence is set" },
    hint(
      "Alerts are still raised and shown here. One that is still firing at the end is sent then.",
    ),
    field(
      "From",
      textInput(body, "start", { type: "datetime-local" }),
      `In ${ZONE} time. Leave it empty to begin now.`,
    ),
    field("For", selectInput(body, "seconds", DURATIONS)),
    checkboxes("Kinds", body, "kinds", [...alertKinds]),
    signature(body, "Why"),
  );
}

function silenceRow({ id, structure, state, start, until, kinds, created, ended }, names) {
  const send = () => request("DELETE", `${structurePath(structure)}/silences/${id}`);
  const verb = state === "planned" ? "Call off" : "End";
  const end = () =>
    askToChange(
      { title: `${verb} the silence`, action: verb, send, done: "Ended" },
      h("p", "Alerts that it holds back will be sent."),
    );
  const [look, label] = STATES[state];
  return h(
    "li",
    { "data-key": id },
    h(
      "div",
      names &&
        h("a", { href: buildingLink(structure, "/alerts") }, names.get(structure) ?? structure),
      h("p", `${dateTime(start)} to ${dateTime(until)}: ${kindsText(kinds)}`),
      h("small", badge(look, label), `Set by ${remarkText(created)}`),
      ended && h("small", `Ended by ${remarkText(ended)}`),
    ),
    h("div.tools", mayOperate() && state !== "ended" && button(verb, end)),
  );
}
