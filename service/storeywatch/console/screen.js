// Keeps the page current, and says so plainly when it is not.

import { ApiError, get, now } from "./api.js";
import { fixture, h, update } from "./dom.js";
import { ago, dateTime, sentence } from "./format.js";
import { openSession } from "./session.js";
import { empty, linkButton, page } from "./ui/blocks.js";

const RETRY_SECONDS = 3;
const HIDDEN_SECONDS = 30;
/** A page that has not been renewed for this long is marked, as after a phone has slept. */
const OUTDATED_SECONDS = 20;
const WORKER_CHECK_SECONDS = 15;
const WITHOUT_WORKER = {
  predict: "samples are not being watched",
  refit: "no storey is being assessed",
  notify: "alerts are not being sent",
};

const main = fixture("main");
/** @type {{page: any, drawnAt: number | null, problem?: string | null, title?: string}} */
let shown;
let timer = 0;
let turn = 0;
/** @type {string | null} */
let workerProblem = null;

/**
 * `page.render()` loads what it needs and returns an element, whose `data-title` names the tab.
 * It runs again each `page.every` seconds; without `every`, only until it has worked once.
 */
export function show(next) {
  shown = { page: next, drawnAt: null, problem: null };
  for (const dialog of document.querySelectorAll("dialog.ask")) dialog.remove();
  main.inert = true; // the last page stays until this one has loaded, but takes no clicks
  refresh();
}

export async function refresh() {
  const view = shown;
  const mine = ++turn;
  clearTimeout(timer);
  const { content, problem } = await attempt(view.page);
  if (mine !== turn) return;
  view.problem = problem;
  if (content) draw(view, content);
  else if (!view.drawnAt) main.replaceChildren();
  markOutage();
  const wait = problem ? RETRY_SECONDS : view.page.every;
  if (wait) timer = setTimeout(refresh, 1000 * (document.hidden ? HIDDEN_SECONDS : wait));
}

async function attempt(page) {
  try {
    await openSession();
    return { content: await page.render() };
  } catch (error) {
    if (error.status === 404) return { content: notFound(sentence(error.message.split(";")[0])) };
    if (error.status === 403 || error.status === 422)
      return { content: notFound(sentence(error.message), "This address cannot be shown") };
    if (!(error instanceof ApiError)) console.error(error);
    return { problem: error.message };
  }
}

function draw(view, content) {
  if (view.drawnAt) {
    keepingFocus(() => update(main, [content]));
  } else {
    main.replaceChildren(content);
    main.inert = false;
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  view.drawnAt = now();
  view.title = content.dataset.title;
}

/** If the control in focus goes, the keyboard carries on from the nearest part that stays. */
function keepingFocus(change) {
  const line = [];
  for (let node = document.activeElement; node && main.contains(node); node = node.parentElement)
    line.push(node);
  change();
  if (!line.length || line[0].isConnected) return;
  const part = /** @type {HTMLElement} */ (line.find((node) => node.isConnected));
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
}

export const notFound = (reason, title = "Not found") =>
  page(title, h("h1", title), empty(null, reason, linkButton("Go to the fleet", "#/")));

function markOutage() {
  const { page, drawnAt, problem, title } = shown;
  const allowed = OUTDATED_SECONDS + (document.hidden ? 3 * HIDDEN_SECONDS : 0);
  const outdated = Boolean(problem || (page.every && drawnAt && now() - drawnAt > allowed));
  const lines = [
    outdated &&
      h(
        "p",
        h("strong", "Not live. "),
        sentence(problem ?? "waiting for the service"),
        drawnAt && [
          " This page is from ",
          dateTime(drawnAt),
          h("span", { "aria-hidden": "true" }, `, ${ago(drawnAt)}`),
          ".",
        ],
        " Trying again.",
      ),
    !outdated && workerProblem && h("p", h("strong", "The service is not whole. "), workerProblem),
  ];
  update(fixture("#outage"), lines.filter(Boolean));
  main.classList.toggle("outdated", outdated);
  document.title = [outdated && "Not live", title, "storeywatch"].filter(Boolean).join(" · ");
}

async function checkWorkers() {
  try {
    const { workers } = await get("readyz");
    const absent = Object.keys(WITHOUT_WORKER).filter((role) => !workers[role]);
    workerProblem = absent
      .map((role) => `No ${role} worker runs, so ${WITHOUT_WORKER[role]}.`)
      .join(" ");
  } catch (error) {
    workerProblem = error.status === 503 ? sentence(error.message) : null;
  }
  setTimeout(checkWorkers, 1000 * WORKER_CHECK_SECONDS);
}

document.addEventListener("visibilitychange", () => {
  markOutage();
  if (!document.hidden && shown.page.every) refresh();
});
setInterval(markOutage, 1000);
checkWorkers();
