// Engineers' findings and decisions after an event. A decision is theirs, never the service's.

import { view } from "../address.js";
import { get, now, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, localInput, nameOf, remarkText } from "../format.js";
import { mayOperate } from "../session.js";
import { card, empty, hint, linkButton, list, page, toast } from "../ui/blocks.js";
import { DECISIONS, inspectionText, placard } from "../ui/condition.js";
import { askToConfirm, form } from "../ui/dialog.js";
import { field, nameField, noteField, selectInput, textArea, textInput } from "../ui/fields.js";
import { markUnsaved } from "../ui/unsaved.js";
import { buildingLink, eventPath } from "./building.js";

const isSame = (one, other) => one?.recorded.time === other?.recorded.time;
const writeUpOf = ({ in_force }, name = "") =>
  in_force.find(({ engineer }) => engineer.toLowerCase() === name.toLowerCase());

export function inspectionCard(id, event, { inspections, in_force, standing }) {
  const link = buildingLink(id, `/events/${event.id}/inspection`);
  const revise = ({ engineer }) =>
    mayOperate() && linkButton("Revise", `${link}?${new URLSearchParams({ engineer })}`);
  const earlier = inspections.filter((each) => !in_force.some((kept) => isSame(each, kept)));
  const isElsewhere = standing && !in_force.some((each) => isSame(each, standing));
  return card(
    "Engineer's inspection",
    mayOperate() && linkButton("Record an inspection", link),
    standing &&
      h(
        "p",
        "The building stands at ",
        placard(standing),
        isElsewhere && [
          ", after ",
          h("a", { href: buildingLink(id, `/events/${standing.event}`) }, "another event"),
        ],
      ),
    in_force.length
      ? writeUps(in_force, revise)
      : hint("Nobody has recorded one. Findings and the decision go into the report."),
    earlier.length > 0 && h("details", h("summary", "Earlier versions"), writeUps(earlier)),
  );
}

const writeUps = (inspections, toolsOf) =>
  h(
    "ul.rows",
    inspections.map((each) =>
      h(
        "li",
        h(
          "div",
          h("p", inspectionText(each)),
          list([
            ...each.findings.map(({ storey, text }) => [h("strong", `Storey ${storey}: `), text]),
            ...(each.note ? [each.note] : []),
          ]),
          h("small", `Saved by ${remarkText(each.recorded)}`),
        ),
        h("div.tools", toolsOf?.(each)),
      ),
    ),
  );

/** What saving would do that the engineer may not intend. `opened` is what the form began from. */
function questions(typed, opened, present, event) {
  const own = writeUpOf(present, typed.engineer);
  const { standing } = present;
  return [
    own &&
      !isSame(own, opened) &&
      `This takes the place of the version that ${own.engineer} saved on ${dateTime(own.recorded.time)}.`,
    own?.decision && !typed.decision && `This withdraws your decision, ${DECISIONS[own.decision]}.`,
    typed.decision &&
      standing &&
      !isSame(standing, own) &&
      standing.decision !== typed.decision &&
      `The building stands at ${inspectionText(standing)}. Yours replaces that, unless it is of an earlier day or event; then the stricter stands.`,
    typed.date < localInput(event.start).slice(0, 10) &&
      "The inspection is dated before the event.",
  ].filter(Boolean);
}

export function inspectionPage(id, eventId) {
  const [path, back] = [eventPath(id, eventId), buildingLink(id, `/events/${eventId}`)];
  async function render() {
    const [structure, event, saved] = await Promise.all([
      get(structurePath(id)),
      get(`${path}/digest`),
      get(`${path}/inspections`),
    ]);
    const title = `Inspection of ${nameOf(structure)}`;
    if (!mayOperate())
      return page(title, h("h1", title), empty("Not allowed", "This needs an operator's token."));
    const today = localInput(now()).slice(0, 10);
    const typed = { engineer: view().engineer, decision: null, date: today, note: "" };
    const name = nameField(typed, "engineer", { required: true });
    const opened = writeUpOf(saved, typed.engineer);
    if (opened?.decision) Object.assign(typed, { decision: opened.decision, date: opened.date });
    typed.note = opened?.note ?? "";
    const texts = {};
    for (const { storey, text } of opened?.findings ?? [])
      texts[storey] = [texts[storey], text].filter(Boolean).join("\n");
    async function submit() {
      const doubts = questions(typed, opened, await get(`${path}/inspections`), event);
      if (
        doubts.length &&
        !(await askToConfirm("Is this what you mean?", "Save it so", list(doubts)))
      )
        return;
      const findings = Object.entries(texts)
        .filter(([, text]) => text)
        .map(([storey, text]) => ({ storey: Number(storey), text }));
      await request("POST", `${path}/inspections`, { ...typed, findings });
      markUnsaved(element, false);
      toast("Saved");
      location.hash = back;
    }
    const check = () => ({
      date: typed.date > localInput(now()).slice(0, 10) && "this is in the future",
    });
    const finding = (_, place) =>
      field(
        `Storey ${place + 1}`,
        textArea(texts, place + 1, { maxlength: 2000 }),
        [...event.look_first, ...event.storeys].includes(place + 1) &&
          "The sensors point to this storey.",
      );
    const element = form(
      { action: "Save", submit, check, cancel: () => (location.hash = back) },
      card(
        "Decision",
        placard(saved.standing),
        hint("The decision is yours. Saving it changes no verdict and resolves no alert."),
        h(
          "div.fields",
          name,
          field(
            "Date of the inspection",
            textInput(typed, "date", { type: "date", required: true }),
          ),
          field(
            "Decision",
            selectInput(typed, "decision", [
              [null, "None yet: on the way, or still looking"],
              ...Object.entries(DECISIONS),
            ]),
          ),
        ),
        noteField(typed, "Restrictions and other remarks"),
      ),
      card("Findings", null, structure.storeys.map(finding)),
    );
    return page(
      title,
      h("h1", title),
      h("p", `After the event of ${dateTime(event.start)}.`),
      h("div.editor", element),
    );
  }
  return { render };
}
