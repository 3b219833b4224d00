// Asks before what was typed into a form is lost.

const holdsUnsaved = (scope) => Boolean(scope.querySelector("form[data-unsaved]"));

export const markUnsaved = (form, unsaved = true) => form.toggleAttribute("data-unsaved", unsaved);

/** True if `scope` holds nothing unsaved, or the person agrees to lose it. */
export const mayDiscard = (scope = document) =>
  !holdsUnsaved(scope) || confirm("What you typed has not been saved. Leave, and lose it?");

addEventListener("beforeunload", (event) => {
  if (holdsUnsaved(document)) event.preventDefault();
});
