// Adds or edits a building. The form writes into a draft, which keeps the keys that it does not show.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { nameOf } from "../format.js";
import { buildingLink } from "../pages/building.js";
import { mayAdminister } from "../session.js";
import { button, card, empty, hint, notice, page, toast } from "../ui/blocks.js";
import { ask, form } from "../ui/dialog.js";
import { field } from "../ui/fields.js";
import { channelsCard } from "./channels.js";
import { identityCard, monitorCard } from "./general.js";
import { storeysCard } from "./storeys.js";

/** Without `id`, a new building. */
export function editorPage(id) {
  async function render() {
    if (!mayAdminister())
      return page(
        "Not allowed",
        empty(
          "Only an administrator can change buildings",
          "Sign out under Settings to use another token.",
        ),
      );
    const stored = id && (await get(structurePath(id)));
    const { active } = id ? await get(`${structurePath(id)}/baselines`) : {};
    const title = id ? `Edit ${nameOf(stored)}` : "Add a building";
    const holder = h("div.editor");
    const fill = (draft) => holder.replaceChildren(editorForm(draft, stored));
    fill(stored ? structuredClone(stored) : { storeys: [{}], channels: [], monitor: {} });
    return page(
      title,
      h(
        "header.title",
        h("h1", title),
        button("Fill in from a structure file", () => askForFile(fill)),
      ),
      active &&
        notice(
          h("strong", "Changing storeys or sensors needs a new baseline. "),
          "The name, drift limits and monitoring can change freely. For a replaced sensor, record a dated change under Set-up.",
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
  return form(
    { action: stored ? "Save" : "Add the building", submit: () => save(draft, stored), cancel },
    identityCard(draft, !stored),
    storeysCard(draft),
    channelsCard(draft),
    monitorCard(draft.monitor),
  );
}

async function save(draft, stored) {
  if (!draft.channels.length) throw new Error("add at least one sensor");
  const present = (await get("v1/structures")).structures.find((each) => each.id === draft.id);
  if (present && !stored)
    throw new Error(
      `there is a building with the ID ${draft.id} already; choose another, or edit that one`,
    );
  if (stored && JSON.stringify(present) !== JSON.stringify(stored)) {
    throw new Error(
      "someone has changed this building since you opened it; reload the page to see their version",
    );
  }
  try {
    await request("PUT", structurePath(draft.id), {
      ...draft,
      storeys: draft.storeys.map(withoutEmptyStiffness),
    });
  } catch (error) {
    throw new Error(inFormTerms(error.message, draft));
  }
  toast("Saved");
  location.hash = buildingLink(draft.id, "/setup");
}

/** To a baseline, an empty `stiffness` differs from none. */
const withoutEmptyStiffness = (storey) =>
  Object.values(storey.stiffness).some((value) => value !== undefined)
    ? storey
    : { ...storey, stiffness: undefined };

/** The service counts storeys and channels from 0. */
const inFormTerms = (message, draft) =>
  message
    .replace(/body\.storeys\.(\d+)\.?/g, (_, place) => `storey ${Number(place) + 1} `)
    .replace(/body\.channels\.(\d+)\.?/g, (_, place) => `sensor ${draft.channels[place].name} `)
    .replaceAll(" :", ":");

function askForFile(fill) {
  const text = h("textarea.code", { rows: 10, spellcheck: "false" });
  const file = h("input", { type: "file", accept: ".yaml,.yml,.json" });
  async function submit() {
    const body = file.files[0] ?? new Blob([text.value]);
    const format = /^\s*\{\s*"/.test(await body.slice(0, 100).text()) ? "json" : "yaml";
    fill(await request("POST", `console/structure-file?format=${format}`, body));
  }
  text.oninput = () => (file.value = "");
  ask(
    { title: "Fill in from a structure file", action: "Fill in the form", submit },
    field("YAML or JSON file", file),
    field(
      "Or paste its text",
      text,
      "It replaces what is in the form. Nothing is stored until you save.",
    ),
  );
}

function removalCard({ id }) {
  function confirm() {
    const typed = h("input", { required: true, autocomplete: "off", autocapitalize: "off" });
    async function submit() {
      if (typed.value.trim() !== id) throw new Error(`type ${id} to confirm`);
      await request("DELETE", structurePath(id));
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
