// The print button of an event's report, which otherwise has no script.

document.querySelector("#print")?.addEventListener("click", () => window.print());
