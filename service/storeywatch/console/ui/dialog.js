// Forms and the dialogs that hold them. They lie outside the page, so no refresh touches them.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { button, copyable } from "./blocks.js";
import { explain, findOwnMistakes, Mistakes, mistakesByKey, showMistakes } from "./mistakes.js";
import { markUnsaved, mayDiscard } from "./unsaved.js";

/**
 * If `submit` throws, its mistakes are shown at their fields and everything typed stays. With
 * `checksItself`, it runs even if the browser has found mistakes, so that all show at once.
 * `check()` gives what else is wrong, as a text for each key, to be shown in the same round.
 * @param {{action: string, submit: Function, cancel?: Function, grave?: boolean,
 *   guarded?: boolean, checksItself?: boolean, check?: () => object}} options
 */
export function form(options, ...children) {
  const { action, submit, cancel, grave = false, guarded = true, checksItself = false } = options;
  const problem = h("div.problem", { role: "alert" });
  const send = h("button", { type: "submit", class: grave ? "grave" : "primary" }, action);
  const element = h(
    "form",
    { onsubmit, novalidate: true, oninput: () => markUnsaved(element, guarded) },
    children,
    problem,
    h("div.tools", send, cancel && button("Cancel", cancel)),
  );
  async function onsubmit(event) {
    event.preventDefault();
    send.disabled = true;
    showMistakes(element, []);
    problem.replaceChildren();
    const own = merged(findOwnMistakes(element), mistakesByKey(element, options.check?.() ?? {}));
    try {
      if (own.length && !checksItself) throw new Mistakes([]);
      await submit();
    } catch (error) {
      const mistakes = merged(own, explain(element, error));
      const lines = mistakes.map(({ label, text }) => [label && `${label}: `, sentence(text)]);
      problem.replaceChildren(...lines.map((line) => h("p", line)));
      if (!showMistakes(element, mistakes)) problem.scrollIntoView({ block: "nearest" });
    }
    send.disabled = false;
  }
  return element;
}

/** A field shows only its first mistake. */
const merged = (first, more) => [
  ...first,
  ...more.filter(({ input }) => !input || !first.some((each) => each.input === input)),
];

function open(title, build) {
  const dialog = h("dialog.ask", {
    "aria-label": title,
    onclose: () => dialog.remove(),
    oncancel: (event) => mayDiscard(dialog) || event.preventDefault(),
  });
  dialog.append(
    h("h2", title),
    build(() => {
      dialog.close();
      dialog.remove();
    }),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form in a dialog, which closes once `submit` has worked. */
export const ask = ({ title, submit, action, ...options }, ...children) =>
  open(title, (close) =>
    form({ ...options, action, submit: () => submit().then(close), cancel: close }, children),
  );

/** Resolves to whether the person chose `action`. */
export const askToConfirm = (title, action, ...children) =>
  new Promise((resolve) => {
    const dialog = ask({ title, action, submit: async () => resolve(true) }, children);
    dialog.addEventListener("close", () => resolve(false));
  });

/** Something that must be read, where a toast would pass unseen. */
export function tell(title, ...children) {
  open(title, (close) => form({ action: "Done", submit: close }, children));
}

export const revealSecret = (title, advice, secret) =>
  tell(title, h("p", advice), copyable(secret));
