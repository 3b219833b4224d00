// Who is signed in, and what they may do. The service enforces it; the console hides the rest.

import { forgetRemembered, get, request, whenUnauthorized } from "./api.js";
import { h } from "./dom.js";
import { form } from "./ui/dialog.js";
import { field, forgetName } from "./ui/fields.js";

/** @type {{id: string, name: string, role: string, protected: boolean, structures?: string[]}} */
export let session;
/** @type {Promise<null> | null} */
let signingIn = null;

/** The title of each kind of alert that the service can raise. */
export let alertKinds = new Map();
export const kindTitle = (kind) => alertKinds.get(kind) ?? kind;

export const mayAdminister = () => session.role === "admin";
export const mayOperate = () => mayAdminister() || session.role === "operator";

/** It is read again for each page, since a sign-in in another tab changes it too. */
export async function openSession() {
  if (alertKinds.size) return adopt(await get("v1/session"));
  whenUnauthorized(signIn);
  if (await get("static/needs-token")) await signIn();
  const [opened, { kinds }] = await Promise.all([get("v1/session"), get("v1/alert-kinds")]);
  adopt(opened);
  alertKinds = new Map(kinds.map(({ kind, title }) => [kind, title]));
}

function adopt(opened) {
  if (opened.id !== session?.id) forgetRemembered();
  session = opened;
}

export async function signOut() {
  await request("DELETE", "v1/session");
  forgetName();
  location.reload();
}

/** Covers the page instead of replacing it, so that a half-filled form outlives its session. */
function signIn() {
  signingIn ??= new Promise((resolve) => {
    const cover = h("dialog.sign-in", {
      "aria-label": "Sign in",
      onclose: () => cover.isConnected && cover.showModal(),
    });
    cover.append(
      signInForm(() => {
        cover.remove();
        signingIn = null;
        resolve(null);
      }),
    );
    document.body.append(cover);
    cover.showModal();
  });
  return signingIn;
}

function signInForm(done) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const submit = async () => {
    const token = input.value.trim();
    if (!/^[ -~]+$/.test(token)) throw new Error("that is not a token: check what you pasted");
    adopt(await request("POST", "v1/session", undefined, token));
    forgetName();
    done();
  };
  return form(
    { action: "Sign in", submit, guarded: false },
    h(
      "h1.brand",
      h("img", { src: "static/icon.svg", alt: "", width: 32, height: 32 }),
      "storeywatch",
    ),
    h("input", { hidden: true, autocomplete: "username", value: "storeywatch" }), // for password managers
    field(
      "Token",
      input,
      "The service's STOREYWATCH_TOKEN, or one that its administrator gave you.",
    ),
  );
}
