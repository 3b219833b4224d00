// Record files: those that were uploaded or dropped into the watched folder, and what became of each.

import { request, structurePath, withQuery } from "../api.js";
import { h } from "../dom.js";
import {
  capitalised,
  counted,
  dateTime,
  duration,
  NONE,
  remarkText,
  sentence,
  ZONE,
} from "../format.js";
import { refresh } from "../screen.js";
import { mayAdminister } from "../session.js";
import { button, card, hint, list, table, toast } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge } from "../ui/condition.js";
import { tell } from "../ui/dialog.js";
import { field, numberInput, selectInput, signature, textInput } from "../ui/fields.js";
import { Mistakes } from "../ui/mistakes.js";
import { loadPage } from "../ui/pager.js";
import { buildingLink } from "./building.js";

const PURPOSES = {
  event: "An event, to be judged",
  commission: "The healthy building, to commission from",
  test: "A test of the recorder",
};

const REFUSED = "The record lacks the others until they are mended and uploaded too";

export const filesText = ({ files }) =>
  files.length === 1 ? files[0].name : counted(files.length, "file");

export function channelsText({ files, missing }) {
  const held = new Set(files.flatMap(({ channels }) => channels)).size;
  return missing.length ? `${held} of ${held + missing.length} channels` : counted(held, "channel");
}

/** Null until there is a record. */
export async function recordsCard(id) {
  const path = `${structurePath(id)}/whole-records`;
  const { records, turner } = await loadPage(path, {}, { key: "records" });
  const rows = records.map((record) => {
    const { files, start, end, missing } = record;
    const notes = new Set(files.flatMap((file) => file.notes));
    return [
      [
        files.length === 1
          ? h("strong", files[0].name)
          : h("details", h("summary", filesText(record)), list(files.map(({ name }) => name))),
        [...notes].map((note) => h("small", sentence(note))),
      ],
      outcome(id, files.at(-1)),
      start === null
        ? NONE
        : [
            `${duration(end - start)} from ${dateTime(start)}`,
            h(
              "small",
              { class: missing.length > 0 && "late" },
              channelsText(record),
              missing.length > 0 && `: no ${missing.join(", ")}`,
            ),
          ],
      remarkText(files[0].received),
      mayAdminister() &&
        files.at(-1).state === "stored" &&
        button("Withdraw", () => askToWithdraw(id, record)),
    ];
  });
  const headings = ["Files", "Outcome", "Samples", "Received from", ""];
  return rows.length > 0 && card("Records", null, table(headings, rows), turner);
}

function outcome(id, { state, purpose, event, error, withdrawn }) {
  if (state === "refused") return [badge("warning", "Refused"), h("small", sentence(error))];
  if (state === "waiting") return "Being read";
  const link = event && h("a", { href: buildingLink(id, `/events/${event}`) }, "See its event");
  if (withdrawn) return [link, h("small", `Withdrawn by ${remarkText(withdrawn)}`)];
  return link || (purpose === "test" ? "A test of the recorder" : "Kept for commissioning");
}

function askToWithdraw(id, record) {
  const body = {};
  const send = () =>
    request("POST", `${structurePath(id)}/records/${record.files[0].id}/withdraw`, body);
  askToChange(
    { title: "Withdraw the record", action: "Withdraw", send, done: "Withdrawn", grave: true },
    h(
      "p",
      `${capitalised(channelsText(record))} from ${dateTime(record.start)}, in ${filesText(record)}.`,
    ),
    hint(
      "For a record with a wrong date, or of another building. Its event leaves every list, and nothing is deleted. ",
      "Its alerts stay until a person resolves them.",
    ),
    signature(body, "Why"),
  );
}

export const uploadButton = (id, purpose = "event") =>
  mayAdminister() && button("Upload a record", () => askToUpload(id, purpose));

function askToUpload(id, purpose) {
  const typed = { purpose, start: "", rate: undefined };
  const input = h("input", { type: "file", required: true, multiple: true });
  async function send() {
    const start = typed.start ? new Date(typed.start).getTime() / 1000 : null;
    const [taken, refused] = /** @type {any[][]} */ ([[], []]);
    for (const file of input.files) {
      const path = withQuery(`${structurePath(id)}/records`, { ...typed, start, name: file.name });
      await request("POST", path, file).then(
        (upload) => taken.push(upload),
        ({ message }) =>
          refused.push({ label: file.name, text: message.replace(`${file.name}: `, "") }),
      );
    }
    if (refused.length) {
      refresh();
      const text = `${taken.length} of ${counted(input.files.length, "file")} received. ${REFUSED}`;
      throw new Mistakes([...(input.files.length > 1 ? [{ text }] : []), ...refused]);
    }
    if (taken.every(({ repeat }) => repeat)) tellOfRepeat(id, taken[0]);
    else toast("Received. The Events tab lists it.");
  }
  askToChange(
    { title: "Upload a record", action: "Upload", send },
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

function tellOfRepeat(id, upload) {
  tell(
    "Nothing has changed",
    h("p", `These samples came before, as ${upload.name}, from ${remarkText(upload.received)}.`),
    upload.event && h("p", outcome(id, upload), " to have it judged again with today's baseline."),
  );
}
