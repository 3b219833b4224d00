// Starts commissioning, and shows how far it is.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, duration, percent, remarkText, sentence } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, hint, notice, toast } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { CONDITIONS } from "../ui/condition.js";
import { checkboxes, field, numberInput, select, signature } from "../ui/fields.js";

/** The service takes at most this many events, and samples of this many minutes. */
const MOST_EVENTS = 20;
const MOST_MINUTES = 120;
/** Of ambient vibration, which is enough to learn the modes from. */
const USUAL_MINUTES = 10;

export const isUnderway = (commission) =>
  ["queued", "recording", "running"].includes(commission?.state);

export const absorptionWarning = ({ condition }) =>
  condition === "inspect" &&
  notice(
    h("strong", "This building is marked for inspection. "),
    "A baseline learnt from a damaged building treats that damage as healthy.",
  );

export async function askToCommission(structure, status) {
  const path = structurePath(structure.id);
  const [{ digests: events }, { records }] = await Promise.all([
    get(`${path}/events`, { limit: MOST_EVENTS, details: false }),
    get(`${path}/records`, { limit: MOST_EVENTS }),
  ]).catch(() => [{ digests: [] }, { records: [] }]);
  const stored = records.filter(({ state }) => state === "stored");
  const sources = [
    status.heard && ["recent", "The most recent samples"],
    status.heard && ["record", "Samples from now on"],
    stored.length > 0 && ["records", "Uploaded records"],
    events.length > 0 && ["events", "Stored events"],
  ].filter(Boolean);
  if (!sources.length) {
    toast("There is nothing to learn from yet. Send samples, or upload a record.");
    return;
  }
  const { retention } = structure.monitor;
  const choice = {
    source: sources[0][0],
    minutes: Math.min(USUAL_MINUTES, Math.ceil(retention / 60)),
    events: [],
    records: [],
  };
  const signed = {};
  const minutes = field(
    "Minutes",
    numberInput(choice, "minutes"),
    `Longer gives narrower intervals. The last ${duration(retention)} of samples are kept.`,
  );
  const options = events.map((event) => [
    event.id,
    `${dateTime(event.start)} (${CONDITIONS[event.verdict].toLowerCase()})`,
  ]);
  const picks = checkboxes("Events", choice, "events", options);
  const files = checkboxes(
    "Records",
    choice,
    "records",
    stored.map(({ id, name }) => [id, name]),
  );
  const choose = (source) => {
    choice.source = source;
    [picks.hidden, files.hidden] = [source !== "events", source !== "records"];
    minutes.hidden = !picks.hidden || !files.hidden;
  };
  choose(choice.source);
  const send = async () =>
    request("POST", `${path}/commissions`, { ...signed, [choice.source]: amountOf(choice) });
  askToChange(
    { title: "Commission a baseline", action: "Start", send },
    hint(
      "What it learns counts as healthy. Nothing changes until you review and activate the result.",
    ),
    absorptionWarning(status),
    field("Learn from", select(sources, choice.source, choose)),
    minutes,
    picks,
    files,
    signature(signed, "Why"),
  );
}

function amountOf({ source, minutes, events, records }) {
  const ticked = { events, records }[source];
  if (ticked?.length === 0) throw new Error(`tick at least one of the ${source}`);
  if (ticked) return ticked;
  if (!(minutes >= 0.5 && minutes <= MOST_MINUTES))
    throw new Error(`give from 0.5 to ${MOST_MINUTES} minutes`);
  return 60 * minutes;
}

export function commissionProgress(path, commission) {
  const { id, state, stage, progress, source, requested, error } = commission;
  if (state === "failed")
    return h("p.problem", h("strong", "The last commissioning failed. "), sentence(error));
  if (!isUnderway(commission)) return null;
  const send = () => request("DELETE", `${path}/commissions/${id}`);
  const stop = () =>
    askToChange(
      { title: "Stop commissioning", action: "Stop", send, grave: true },
      h("p", "No baseline will be made."),
    );
  return h(
    "div.underway",
    h("p", h("strong", stage || "Waiting for a worker"), ` ${percent(progress, 0)}`),
    h("progress", { value: progress, "aria-label": "Commissioning" }),
    hint(`From ${source}. Started by ${remarkText(requested)}. You can leave this page.`),
    mayAdminister() && button("Stop", stop),
  );
}
