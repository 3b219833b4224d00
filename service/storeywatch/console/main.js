// Shows the page at the address. The fleet, which is needed soonest, waits for no other's modules.

import { path } from "./address.js";
import { get } from "./api.js";
import { fleetPage } from "./pages/fleet.js";
import { refresh, show } from "./screen.js";
import { mayDiscard } from "./ui/unsaved.js";

/** The other pages load this long after the fleet, so that they are there before an outage. */
const PRELOAD_MS = 3000;

/** A browser may remember a module that failed to load, until the page is reloaded. */
const routes = () =>
  import("./routes.js").catch(async (cause) => {
    await get("healthz");
    throw new Error("part of the console did not load: reload the page", { cause });
  });

function pageOnceLoaded(address) {
  let page;
  return {
    async render() {
      const { pageAt } = await routes();
      page ??= pageAt(address);
      return page.render();
    },
    get every() {
      return page?.every;
    },
  };
}

let shownPath = "";

function navigate(event) {
  const next = path() || "/";
  if (next === shownPath) {
    refresh(); // only the view has changed
  } else if (mayDiscard()) {
    shownPath = next;
    markSection(`#/${next.split("/")[1]}`);
    show(next === "/" ? fleetPage() : pageOnceLoaded(next));
  } else {
    history.pushState(null, "", event.oldURL);
  }
}

function markSection(section) {
  const links = [...document.querySelectorAll(".masthead nav a")];
  const current = links.find((link) => link.getAttribute("href") === section) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
}

addEventListener("hashchange", navigate);
navigate();
setTimeout(() => routes().catch(() => {}), PRELOAD_MS); // a page that needs them reports a failure
