// Maps the address to a page. A page is a function that returns `{render, every}`: see screen.js.

import { editorPage } from "./editor/page.js";
import { alertPage } from "./pages/alert.js";
import { alertsPage } from "./pages/alerts.js";
import { baselinesPage } from "./pages/baselines.js";
import { earthquakePage } from "./pages/earthquake.js";
import { earthquakesPage } from "./pages/earthquakes.js";
import { eventPage } from "./pages/event.js";
import { eventsPage } from "./pages/events.js";
import { fleetAlertsPage } from "./pages/fleet-alerts.js";
import { historyPage } from "./pages/history.js";
import { inspectionPage } from "./pages/inspection.js";
import { openPage } from "./pages/open.js";
import { overviewPage } from "./pages/overview.js";
import { settingsPage } from "./pages/settings.js";
import { setupPage } from "./pages/setup.js";
import { notFound } from "./screen.js";

/** @type {Record<string, (...names: string[]) => object>} */
const ROUTES = {
  "/add": editorPage,
  "/earthquakes": earthquakesPage,
  "/earthquakes/*": earthquakePage,
  "/alerts": fleetAlertsPage,
  "/open": openPage,
  "/settings": settingsPage,
  "/structures/*": overviewPage,
  "/structures/*/events": eventsPage,
  "/structures/*/events/*": eventPage,
  "/structures/*/events/*/inspection": inspectionPage,
  "/structures/*/history": historyPage,
  "/structures/*/alerts": alertsPage,
  "/structures/*/alerts/*": alertPage,
  "/structures/*/baselines": baselinesPage,
  "/structures/*/setup": setupPage,
  "/structures/*/edit": editorPage,
};

export function pageAt(address) {
  for (const [pattern, page] of Object.entries(ROUTES)) {
    const match = address.match(`^${pattern.replaceAll("*", "([\\w-]{1,64})")}/?$`);
    if (match) return page(...match.slice(1));
  }
  return { render: () => notFound("The console has no page at this address.") };
}
