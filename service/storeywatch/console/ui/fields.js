// Form controls. Each one that takes `(object, key)` shows `object[key]` and writes to it.

import { h } from "../dom.js";
import { bind } from "./mistakes.js";

export const ID_RULE = {
  pattern: "[A-Za-z0-9_\\-]{1,64}",
  title: "Use only letters, digits, - and _",
};

export const field = (label, control, help) =>
  h("div.field", h("label", h("span", label), control), help && h("small", help));

export function textInput(object, key, attributes = {}) {
  const oninput = ({ target }) => (object[key] = target.value.trim() || undefined);
  const input = h("input", {
    value: object[key],
    oninput,
    autocomplete: "off",
    spellcheck: "false",
    ...attributes,
  });
  return bind(input, object, key);
}

export function textArea(object, key, attributes = {}) {
  const oninput = ({ target }) => (object[key] = target.value.trim());
  return bind(h("textarea", { rows: 2, oninput, ...attributes }, object[key]), object, key);
}

/**
 * With `percent`, the value is a share and is typed in percent. Text that is no number stays in
 * `object` as text, and the form refuses it. A browser's own number field would read 3,2 as 32.
 * @param {Record<string, any>} options
 */
export function numberInput(object, key, options = {}) {
  const { percent = false, ...attributes } = options;
  const value = object[key];
  const shown =
    typeof value === "number" && percent ? Number((100 * value).toPrecision(12)) : value;
  const input = textInput(object, key, {
    ...attributes,
    value: shown,
    class: "number",
    oninput: read,
  });
  function read() {
    const { number, problem } = parseNumber(percent ? input.value.replace("%", "") : input.value);
    input.setCustomValidity(problem ?? "");
    if (problem) object[key] = input.value;
    else object[key] = percent && number ? Number((number / 100).toPrecision(12)) : number;
  }
  if (typeof value === "string") read();
  return bind(input, object, key, percent ? 100 : 1);
}

/** @returns {{number?: number, problem?: string}} */
function parseNumber(typed) {
  const text = typed
    .trim()
    .replace("−", "-")
    .replace(/(?<=\d)\s(?=\d{3}\b)/g, "");
  if (!text) return {};
  if (/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) {
    return {
      problem: "This comma could mark thousands or decimals. Leave it out, or use a point.",
    };
  }
  const number = Number(text.replace(",", "."));
  return Number.isFinite(number) ? { number } : { problem: "Type a number, such as 3.2 or 4e8." };
}

/** `options` are pairs of a value and its label. */
export function select(options, value, choose, attributes = {}) {
  const onchange = ({ target }) => choose(options[target.selectedIndex][0]);
  const items = options.map(([each, label]) => h("option", { selected: each === value }, label));
  return h("select", { onchange, ...attributes }, items);
}

export const selectInput = (object, key, options, attributes) =>
  bind(
    select(options, object[key], (value) => (object[key] = value), attributes),
    object,
    key,
  );

export function checkbox(object, key, attributes = {}) {
  const onchange = ({ target }) => (object[key] = target.checked);
  return h("input", { type: "checkbox", checked: Boolean(object[key]), onchange, ...attributes });
}

/** `object[key]` is the list of the ticked values. */
export function checkboxes(legend, object, key, options, help) {
  const box = ([value, label]) => {
    const onchange = ({ target }) => {
      object[key] = [
        ...object[key].filter((each) => each !== value),
        ...(target.checked ? [value] : []),
      ];
    };
    return h(
      "label",
      h("input", { type: "checkbox", checked: object[key].includes(value), onchange }),
      label,
    );
  };
  return h(
    "fieldset",
    h("legend", legend),
    h("div.choices", options.map(box)),
    help && h("small", help),
  );
}

/** A box that must be ticked before the form is sent. */
export const assent = (statement) =>
  h(
    "div.choices",
    h("label", h("input", { type: "checkbox", required: true }), h("span", statement)),
  );

export const noteField = (object, label = "Note", most = 2000) =>
  field(label, textArea(object, "note", { maxlength: most }));

/** The name is kept until the session ends, since several people may share a token. */
export function nameField(object, key, attributes = {}) {
  object[key] ??= localStorage.getItem("name") || undefined;
  const onchange = () => localStorage.setItem("name", object[key] ?? "");
  return field("Your name", textInput(object, key, { maxlength: 100, onchange, ...attributes }));
}

export const forgetName = () => localStorage.removeItem("name");

/** Fills in `note` and `by`. */
export const signature = (object, label) => [noteField(object, label), nameField(object, "by")];
