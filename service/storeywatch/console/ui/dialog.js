// Forms and the dialogs that hold them. They lie outside the page, so no refresh touches them.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { button, copyable } from "./blocks.js";

/** If `submit` throws, its message is shown and everything typed stays. */
export function form({ action, submit, cancel, grave = false }, ...children) {
  const problem = h("p.problem", { role: "alert" });
  const send = h("button", { type: "submit", class: grave ? "grave" : "primary" }, action);
  async function onsubmit(event) {
    event.preventDefault();
    send.disabled = true;
    problem.textContent = "";
    try {
      await submit();
    } catch (error) {
      problem.textContent = sentence(error.message.replace(/(^|; )body[.:] ?/g, "$1"));
    }
    send.disabled = false;
  }
  return h(
    "form",
    { onsubmit },
    children,
    problem,
    h("div.tools", send, cancel && button("Cancel", cancel)),
  );
}

function open(title, build) {
  const dialog = h("dialog.ask", { "aria-label": title, onclose: () => dialog.remove() });
  dialog.append(
    h("h2", title),
    build(() => dialog.close()),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** A form in a dialog, which closes once `submit` has worked. */
export function ask({ title, submit, ...options }, ...children) {
  open(title, (close) =>
    form({ ...options, submit: () => submit().then(close), cancel: close }, children),
  );
}

export function revealSecret(title, advice, secret) {
  open(title, (close) => form({ action: "Done", submit: close }, h("p", advice), copyable(secret)));
}
