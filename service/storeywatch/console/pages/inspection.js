// An engineer's findings and decision after an event. The decision is theirs, never the service's.

import { get, now, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, localInput, nameOf, remarkText } from "../format.js";
import { mayOperate } from "../session.js";
import { card, empty, facts, hint, linkButton, list, page, toast } from "../ui/blocks.js";
import { DECISIONS, inspectionText } from "../ui/condition.js";
import { form } from "../ui/dialog.js";
import { field, nameField, noteField, selectInput, textArea, textInput } from "../ui/fields.js";
import { markUnsaved } from "../ui/unsaved.js";
import { buildingLink, eventPath } from "./building.js";

/** `inspections` are the saved versions, newest first. */
export function inspectionCard(id, event, [latest, ...earlier]) {
  const link = buildingLink(id, `/events/${event.id}/inspection`);
  const version = (each) => `${inspectionText(each)}. Saved by ${remarkText(each.recorded)}.`;
  return card(
    "Engineer's inspection",
    mayOperate() && linkButton(latest ? "Revise" : "Record an inspection", link),
    latest
      ? [
          h("p.lead", inspectionText(latest)),
          list(
            latest.findings.map(({ storey, text }) => [h("strong", `Storey ${storey}: `), text]),
          ),
          facts([
            ["Note", latest.note],
            ["Saved by", remarkText(latest.recorded)],
          ]),
        ]
      : hint("Nobody has recorded one. Findings and the decision go into the report."),
    earlier.length > 0 &&
      h("details", h("summary", "Earlier versions"), list(earlier.map(version))),
  );
}

export function inspectionPage(id, eventId) {
  const [path, back] = [eventPath(id, eventId), buildingLink(id, `/events/${eventId}`)];
  async function render() {
    const [structure, event, { inspections }] = await Promise.all([
      get(structurePath(id)),
      get(`${path}/digest`),
      get(`${path}/inspections`),
    ]);
    const title = `Inspection of ${nameOf(structure)}`;
    if (!mayOperate())
      return page(title, h("h1", title), empty("Not allowed", "This needs an operator's token."));
    const [latest] = inspections;
    const typed = {
      decision: latest?.decision ?? null,
      date: latest?.date ?? localInput(now()).slice(0, 10),
      note: latest?.note ?? "",
    };
    const texts = Object.fromEntries(
      latest?.findings.map(({ storey, text }) => [storey, text]) ?? [],
    );
    let seen = inspections.length;
    async function submit() {
      const present = (await get(`${path}/inspections`)).inspections;
      if (present.length > seen) {
        seen = present.length;
        throw new Error(
          `${present[0].engineer} saved a version while you were writing. Save again to put yours in its place`,
        );
      }
      const findings = Object.entries(texts)
        .filter(([, text]) => text)
        .map(([storey, text]) => ({ storey: Number(storey), text }));
      await request("POST", `${path}/inspections`, { ...typed, findings });
      markUnsaved(element, false);
      toast("Saved");
      location.hash = back;
    }
    const finding = (_, place) =>
      field(
        `Storey ${place + 1}`,
        textArea(texts, place + 1, { maxlength: 2000 }),
        event.storeys.includes(place + 1) && "The sensors point to this storey.",
      );
    const element = form(
      { action: "Save", submit, cancel: () => (location.hash = back) },
      card(
        "Decision",
        null,
        hint("The decision is yours. Saving it changes no verdict and resolves no alert."),
        h(
          "div.fields",
          nameField(typed, "engineer", { required: true }),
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
