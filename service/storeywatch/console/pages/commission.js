// Starts commissioning, and shows how far it is.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, duration, percent, remarkText, sentence } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, hint, list, notice, toast } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { CONDITIONS, groundText } from "../ui/condition.js";
import { askToConfirm } from "../ui/dialog.js";
import { checkboxes, field, numberInput, select, signature } from "../ui/fields.js";
import { channelsText, filesText } from "./records.js";

/** The service takes at most this many events, and samples of this many minutes. */
const MOST_EVENTS = 20;
const MOST_MINUTES = 120;
/** The longest page that the service gives. */
const MOST_LISTED = 1000;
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
  const found = await Promise.all([
    get(`${path}/events`, { limit: MOST_LISTED, details: false }),
    ...["commission", "event"].map((purpose) =>
      get(`${path}/whole-records`, { limit: MOST_LISTED, purpose }),
    ),
  ]).catch((error) => toast(sentence(error.message)));
  if (!found) return;
  const [{ digests: events }, ...lists] = found;
  const stored = lists
    .flatMap(({ records }) => records)
    .filter(({ files }) => files[0].state === "stored");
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
  const picks = checkboxes(
    "Events",
    choice,
    "events",
    events.map((event) => [event, eventLabel(event)]),
  );
  const files = checkboxes(
    "Records",
    choice,
    "records",
    stored.map((record) => [record, recordLabel(record)]),
  );
  const choose = (source) => {
    choice.source = source;
    [picks.hidden, files.hidden] = [source !== "events", source !== "records"];
    minutes.hidden = !picks.hidden || !files.hidden;
  };
  choose(choice.source);
  async function send() {
    const doubtful = chosenEvents(choice).filter(({ verdict }) => verdict !== "no_change_seen");
    const advice = h("p", "These are not wholly cleared. Any damage in them is learnt as healthy.");
    const listed = list(doubtful.map(eventLabel));
    if (
      doubtful.length &&
      !(await askToConfirm("Learn from an earthquake?", "Learn from it", advice, listed))
    )
      throw new Error("choose samples of the undamaged building");
    await request("POST", `${path}/commissions`, { ...signed, [choice.source]: amountOf(choice) });
  }
  askToChange(
    { title: "Commission a baseline", action: "Start", send, check: () => problemsOf(choice) },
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

const eventLabel = (event) =>
  `${dateTime(event.start)}: an event, ground ${groundText(event)}, ${CONDITIONS[event.verdict].toLowerCase()}`;

const recordLabel = (record) =>
  h(
    "span",
    record.event ? eventLabel(record.event) : `${dateTime(record.start)}: the healthy building`,
    h(
      "small",
      `${duration(record.end - record.start)}, ${channelsText(record)}, in ${filesText(record)}`,
    ),
  );

const chosenEvents = ({ source, events, records }) =>
  ({ events, records: records.flatMap(({ event }) => event ?? []) })[source] ?? [];

function problemsOf({ source, minutes, events, records }) {
  const ticked = { events, records }[source];
  const isTimed = minutes >= 0.5 && minutes <= MOST_MINUTES;
  return {
    minutes: !ticked && !isTimed && `give from 0.5 to ${MOST_MINUTES} minutes`,
    ticked: ticked?.length === 0 && `tick at least one of the ${source}`,
    events:
      ticked === events && events.length > MOST_EVENTS && `tick at most ${MOST_EVENTS} events`,
  };
}

function amountOf({ source, minutes, events, records }) {
  const ticked = { events, records: records.flatMap(({ files }) => files) }[source];
  return ticked ? ticked.map(({ id }) => id) : 60 * minutes;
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
