// Record files: those that were uploaded or dropped into the watched folder, and what became of each.

import { request, structurePath, withQuery } from "../api.js";
import { h } from "../dom.js";
import { dateTime, duration, NONE, remarkText, sentence, ZONE } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, card, table } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge } from "../ui/condition.js";
import { field, numberInput, selectInput, textInput } from "../ui/fields.js";
import { loadPage } from "../ui/pager.js";
import { buildingLink } from "./building.js";

const PURPOSES = {
  event: "An event, to be judged",
  commission: "The healthy building, to commission from",
  test: "A test of the recorder",
};

/** Null until there is a record. */
export async function recordsCard(id) {
  const { records, turner } = await loadPage(
    `${structurePath(id)}/records`,
    {},
    { key: "records" },
  );
  const rows = records.map((record) => [
    [h("strong", record.name), record.notes.map((note) => h("small", sentence(note)))],
    outcome(id, record),
    record.start === null
      ? NONE
      : `${duration(record.end - record.start)} from ${dateTime(record.start)}`,
    remarkText(record.received),
  ]);
  const headings = ["File", "Outcome", "Samples", "Received from"];
  return rows.length > 0 && card("Records", null, table(headings, rows), turner);
}

function outcome(id, { state, purpose, event, error }) {
  if (state === "refused") return [badge("warning", "Refused"), h("small", sentence(error))];
  if (state === "waiting") return "Being read";
  if (event) return h("a", { href: buildingLink(id, `/events/${event}`) }, "See its event");
  return purpose === "test" ? "A test of the recorder" : "Kept for commissioning";
}

export const uploadButton = (id, purpose = "event") =>
  mayAdminister() && button("Upload a record", () => askToUpload(id, purpose));

function askToUpload(id, purpose) {
  const typed = { purpose, start: "", rate: undefined };
  const input = h("input", { type: "file", required: true, multiple: true });
  async function send() {
    const start = typed.start ? new Date(typed.start).getTime() / 1000 : null;
    for (const file of input.files) {
      const path = withQuery(`${structurePath(id)}/records`, { ...typed, start, name: file.name });
      await request("POST", path, file);
    }
  }
  askToChange(
    {
      title: "Upload a record",
      action: "Upload",
      send,
      done: "Received. The Events tab lists it.",
    },
    field("Record files", input, "As the recorder or the agency gives them, or in one zip."),
    field("It holds", selectInput(typed, "purpose", Object.entries(PURPOSES))),
    field(
      "First sample",
      textInput(typed, "start", { type: "datetime-local", step: "any" }),
      `Only for a file with no calendar times. In ${ZONE} time.`,
    ),
    field("Sample rate, Hz", numberInput(typed, "rate"), "Only for a file with no times at all."),
  );
}
