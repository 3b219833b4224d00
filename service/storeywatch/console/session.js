// Who is signed in, and what they may do. The service enforces it; the console hides the rest.

import { get, request, whenUnauthorized } from "./api.js";
import { h } from "./dom.js";
import { form } from "./ui/dialog.js";
import { field } from "./ui/fields.js";

export let session = null;
let signingIn = null;

export const mayAdminister = () => session.role === "admin";
export const mayOperate = () => mayAdminister() || session.role === "operator";

export async function openSession() {
  if (session) return;
  whenUnauthorized(signIn);
  if (await get("static/needs-token")) await signIn();
  else session = await get("v1/session");
}

export async function signOut() {
  await request("DELETE", "v1/session");
  location.reload();
}

/** Covers the page instead of replacing it, so that a half-filled form outlives its session. */
function signIn() {
  signingIn ??= new Promise((resolve) => {
    const cover = h("dialog.sign-in", { onclose: () => cover.isConnected && cover.showModal() });
    cover.append(
      signInForm(() => {
        cover.remove();
        signingIn = null;
        resolve();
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
    session = await request("POST", "v1/session", undefined, token);
    done();
  };
  return form(
    { action: "Sign in", submit },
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
