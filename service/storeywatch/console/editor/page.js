// Adds or edits a building. The form writes into a draft, which keeps the keys that it does not show.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { nameOf } from "../format.js";
import { buildingLink } from "../pages/building.js";
import { mayAdminister } from "../session.js";
import { button, card, empty, hint, list, notice, page, toast } from "../ui/blocks.js";
import { ask, askToConfirm, form } from "../ui/dialog.js";
import { field } from "../ui/fields.js";
import { findOwnMistakes, Mistakes, mistakeAt, mistakeIn } from "../ui/mistakes.js";
import { markUnsaved } from "../ui/unsaved.js";
import { channelsCard } from "./channels.js";
import { asSent, doubts, lostChanges, withRecordedChanges } from "./draft.js";
import { identityCard, monitorCard } from "./general.js";
import { storeysCard } from "./storeys.js";

/** Without `id`, a new building. */
export function editorPage(id) {
  async function render() {
    if (!mayAdminister())
      return page(
        "Not allowed",
        h("h1", "Not allowed"),
        empty(
          "Only an administrator can change buildings",
          "Sign out under Settings to use another token.",
        ),
      );
    const stored = id && (await get(structurePath(id)));
    const { active } = id ? await get(`${structurePath(id)}/baselines`, { limit: 1 }) : {};
    const title = id ? `Edit ${nameOf(stored)}` : "Add a building";
    const holder = h("div.editor");
    const fill = (draft) => holder.replaceChildren(editorForm(draft, stored));
    fill(stored ? structuredClone(stored) : { storeys: [{}], channels: [], monitor: {} });
    return page(
      title,
      h(
        "header.title",
        h("h1", title),
        button("Fill in from a structure file", () =>
          askForFile(holder, (filled) => fill(withRecordedChanges(filled, stored))),
        ),
      ),
      active &&
        notice(
          h("strong", "Changing storeys or motion sensors may need a new baseline. "),
          "You are asked first. For a replaced sensor, record a dated change under Set-up.",
        ),
      holder,
      stored && removalCard(stored),
    );
  }
  return { render };
}

function editorForm(draft, stored) {
  if (stored) draft.id = stored.id;
  const cancel = () => (location.hash = stored ? buildingLink(stored.id, "/setup") : "#/");
  const submit = () => save(element, draft, stored);
  const element = form(
    { action: stored ? "Save" : "Add the building", submit, cancel, checksItself: true },
    identityCard(draft, !stored),
    storeysCard(draft),
    channelsCard(draft),
    monitorCard(draft.monitor),
  );
  // Rows are added and removed by buttons, which send no input event.
  element.addEventListener(
    "click",
    ({ target }) => target.matches(".card button") && markUnsaved(element),
  );
  return element;
}

async function save(element, draft, stored) {
  const structure = asSent(draft);
  const [{ mistakes, misfit }, { structures }] = await Promise.all([
    request("POST", "console/structure-check", structure),
    get("v1/structures"),
  ]);
  const present = structures.find((each) => each.id === draft.id);
  const found = mistakes
    .filter(({ path }) => path.join() !== "channels")
    .map((mistake) => mistakeIn(element, draft, mistake));
  if (!draft.channels.length) found.push({ text: "add at least one sensor" });
  if (present && !stored)
    found.push(
      mistakeAt(
        element,
        draft,
        "id",
        "a building has this ID already; choose another, or edit that one",
      ),
    );
  if (found.length || findOwnMistakes(element).length) throw new Mistakes(found);
  if (stored && JSON.stringify(present) !== JSON.stringify(stored))
    throw new Error(
      "someone has changed this building since you opened it; reload the page to see their version",
    );
  if (!(await isMeant(structure, stored, misfit))) return;
  await request("PUT", structurePath(draft.id), structure);
  markUnsaved(element, false);
  toast("Saved");
  location.hash = buildingLink(draft.id, "/setup");
}

/** Asks about what saving would undo, and about new values that look like slips. */
function isMeant(structure, stored, misfit) {
  const accepted = stored ? doubts(stored) : [];
  const questions = [
    misfit &&
      `The active baseline will no longer fit: ${misfit}. Nothing is assessed until you commission again.`,
    ...(stored ? lostChanges(structure, stored) : []),
    ...doubts(structure).filter((doubt) => !accepted.includes(doubt)),
  ].filter(Boolean);
  return !questions.length || askToConfirm("Is this what you mean?", "Save it so", list(questions));
}

function askForFile(holder, fill) {
  const text = h("textarea.code", { rows: 10, spellcheck: "false" });
  const file = h("input", { type: "file", accept: ".yaml,.yml,.json" });
  async function submit() {
    const body = file.files[0] ?? new Blob([text.value]);
    const format = /^\s*\{\s*"/.test(await body.slice(0, 100).text()) ? "json" : "yaml";
    fill(await request("POST", `console/structure-file?format=${format}`, body));
    markUnsaved(holder.firstChild);
  }
  text.oninput = () => (file.value = "");
  ask(
    { title: "Fill in from a structure file", action: "Fill in the form", submit },
    field("YAML or JSON file", file),
    field(
      "Or paste its text",
      text,
      "It replaces what is in the form, but for recorded sensor changes. Nothing is stored until you save.",
    ),
  );
}

function removalCard({ id }) {
  function confirm() {
    const typed = h("input", { required: true, autocomplete: "off", autocapitalize: "off" });
    async function submit() {
      if (typed.value.trim() !== id) throw new Error(`type ${id} to confirm`);
      await request("DELETE", structurePath(id));
      for (const each of document.forms) markUnsaved(each, false);
      toast("Deleted");
      location.hash = "#/";
    }
    ask(
      { title: "Delete the building", action: "Delete", submit, grave: true },
      h("p", "This cannot be undone."),
      field(`Type ${id} to confirm`, typed),
    );
  }
  return card(
    "Delete",
    button("Delete the building", confirm),
    hint("For a building added by mistake. Its samples, results and baselines go with it."),
  );
}
