// Asks before changing something on the service, then shows the result.

import { refresh } from "../screen.js";
import { toast } from "./blocks.js";
import { ask } from "./dialog.js";

/**
 * `send()` makes the request, and `done` is said once it has worked.
 * @param {{send: Function, done?: string, title: string, action: string, grave?: boolean,
 *   check?: () => object}} options
 */
export function askToChange({ send, done = "", ...options }, ...children) {
  const submit = async () => {
    await send();
    if (done) toast(done);
    refresh();
  };
  ask({ ...options, submit }, children);
}
