// Shows what is wrong with a form: all of it, each at its field, and in that field's unit.

import { h } from "../dom.js";
import { capitalised, sentence, significant } from "../format.js";

/** @typedef {{input?: any, label?: string, text: string}} Mistake */

export class Mistakes extends Error {
  /** @param {Mistake[]} found */
  constructor(found) {
    super("the form has mistakes");
    this.found = found;
  }
}

/** What each control writes to. `factor` turns the stored value into the typed one. */
const bindings = new WeakMap();

export function bind(input, object, key, factor = 1) {
  bindings.set(input, { object, key, factor });
  return input;
}

const controls = (form) => [...form.querySelectorAll("input, select, textarea")];
const labelOf = (input) =>
  input.ariaLabel ?? input.labels[0]?.querySelector("span")?.textContent ?? "";
const at = (input, text) => ({ input, label: labelOf(input), text });

/** What the browser can tell by itself. */
export const findOwnMistakes = (form) =>
  controls(form)
    .filter((input) => !input.closest("[hidden]") && !input.checkValidity())
    .map((input) => {
      if (input.validity.valueMissing)
        return at(input, input.type === "checkbox" ? "Tick this to go on" : "Fill this in");
      return at(input, input.validity.patternMismatch ? input.title : input.validationMessage);
    });

/** A mistake at the control that writes `object[key]`; without `key`, at any of the object's. */
export function mistakeAt(form, object, key, text) {
  const input = controlFor(form, object, key);
  return input ? at(input, text) : { text };
}

const controlFor = (form, object, key) =>
  controls(form).find((input) => {
    const binding = bindings.get(input);
    return binding && binding.object === object && (key === undefined || binding.key === key);
  });

const BOUNDS = {
  greater_than: "more than",
  greater_than_equal: "at least",
  less_than: "less than",
  less_than_equal: "at most",
};
const WORDINGS = {
  missing: "Fill this in",
  float_type: "Fill this in",
  float_parsing: "Type a number, such as 3.2 or 4e8",
  int_parsing: "Type a whole number",
  int_from_float: "Type a whole number",
  string_pattern_mismatch: "Use only letters, digits, - and _",
};

/** One of the service's findings about `draft`, whose `path` leads to the value. */
export function mistakeIn(form, draft, mistake) {
  const { path } = mistake;
  const follow = (keys) => keys.reduce((object, key) => object?.[key], draft);
  const input =
    controlFor(form, follow(path.slice(0, -1)), path.at(-1)) ?? controlFor(form, follow(path));
  return worded(input, mistake);
}

function worded(input, { path, kind, message, bound }) {
  const factor = input ? bindings.get(input).factor : 1;
  const limit = `${significant(bound * factor, 6)}${factor === 100 ? "%" : ""}`;
  const text = kind in BOUNDS ? `It must be ${BOUNDS[kind]} ${limit}` : (WORDINGS[kind] ?? message);
  if (input) return at(input, text);
  const words = path.map((key) => (typeof key === "number" ? key + 1 : key.replaceAll("_", " ")));
  return { label: capitalised(words.join(" ")), text };
}

const controlNamed = (form, key) => controls(form).find((each) => bindings.get(each)?.key === key);

/** `texts` says what is wrong with each key of a small form. Those that are false are left out. */
export const mistakesByKey = (form, texts) =>
  Object.entries(texts)
    .filter(([, text]) => text)
    .map(([key, text]) => (controlNamed(form, key) ? at(controlNamed(form, key), text) : { text }));

/** What an error thrown by a form's `submit` has to say, at the fields that it names. */
export function explain(form, error) {
  if (error instanceof Mistakes) return error.found;
  const named = error.mistakes?.map((each) => worded(controlNamed(form, each.path[0]), each));
  return named ?? [{ text: error.message }];
}

let count = 0;

/** Replaces the form's marks, and goes to the first. Returns whether any has a field. */
export function showMistakes(form, mistakes) {
  for (const note of form.querySelectorAll(".mistake")) note.remove();
  for (const input of controls(form)) {
    input.ariaInvalid = null;
    input.removeAttribute("aria-describedby");
  }
  for (const { input, text } of mistakes.filter((each) => each.input)) {
    count += 1;
    const note = h("small.mistake", { id: `mistake-${count}` }, sentence(text));
    (input.closest("label") ?? input).after(note);
    input.ariaInvalid = "true";
    input.setAttribute("aria-describedby", note.id);
    input.closest("details")?.setAttribute("open", "");
  }
  const first = form.querySelector("[aria-invalid]");
  first?.focus({ preventScroll: true });
  first?.scrollIntoView({ block: "center" });
  return Boolean(first);
}
