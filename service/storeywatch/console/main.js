// Maps the address to a page. A page is a function that returns `{render, every}`: see screen.js.

import { editorPage } from "./editor/page.js";
import { alertPage } from "./pages/alert.js";
import { alertsPage } from "./pages/alerts.js";
import { baselinesPage } from "./pages/baselines.js";
import { eventPage } from "./pages/event.js";
import { eventsPage } from "./pages/events.js";
import { fleetPage } from "./pages/fleet.js";
import { overviewPage } from "./pages/overview.js";
import { settingsPage } from "./pages/settings.js";
import { setupPage } from "./pages/setup.js";
import { notFound, show } from "./screen.js";

const ROUTES = {
  "": fleetPage,
  "/add": editorPage,
  "/settings": settingsPage,
  "/structures/*": overviewPage,
  "/structures/*/events": eventsPage,
  "/structures/*/events/*": eventPage,
  "/structures/*/alerts": alertsPage,
  "/structures/*/alerts/*": alertPage,
  "/structures/*/baselines": baselinesPage,
  "/structures/*/setup": setupPage,
  "/structures/*/edit": editorPage,
};

function pageAt(path) {
  for (const [pattern, page] of Object.entries(ROUTES)) {
    const match = path.match(`^${pattern.replaceAll("*", "([\\w-]{1,64})")}/?$`);
    if (match) return page(...match.slice(1));
  }
  return { render: () => notFound("The console has no page at this address.") };
}

function navigate() {
  const path = location.hash.slice(1);
  const section = path.startsWith("/settings") ? "#/settings" : "#/";
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.hash === section ? "page" : null;
  }
  show(pageAt(path));
}

addEventListener("hashchange", navigate);
navigate();
