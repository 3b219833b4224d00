// Asks before changing something on the service, then shows the result.

import { refresh } from "../screen.js";
import { toast } from "./blocks.js";
import { ask } from "./dialog.js";

/** `send()` makes the request, and `done` is said once it has worked. */
export function askToChange({ send, done = "", title, action, grave = false }, ...children) {
  const submit = async () => {
    await send();
    if (done) toast(done);
    refresh();
  };
  ask({ title, action, grave, submit }, children);
}
