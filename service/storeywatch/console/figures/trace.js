// A channel's samples against what the healthy building would have done.

import { setSpan, setView, spanIn, view } from "../address.js";
import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import {
  clockTime,
  dateTime,
  isMotion,
  localInput,
  placeOf,
  significant,
  siUnit,
  ZONE,
} from "../format.js";
import { button, card, empty, hint, notice } from "../ui/blocks.js";
import { staleness } from "../ui/condition.js";
import { select } from "../ui/fields.js";
import { legend } from "./chart.js";
import { PREDICTIONS } from "./sensors.js";
import { nearest, timeChart } from "./time-chart.js";

const TITLE = "Measured against predicted";
/** s. The live trace's length, the most that it loads, and what is shown around an event. */
const [LIVE_SECONDS, WIDEST_SECONDS, AROUND_SECONDS] = [15, 120, 60];
/** A step this many times the usual one is a gap, and no line is drawn across it. */
const GAP_STEPS = 5;

/** Samples that the store still holds, in the form of an event's trace. */
async function loadRecent(id, name, span) {
  const [start, end] = span;
  const path = `${structurePath(id)}/channels/${encodeURIComponent(name)}/series`;
  const { time, measured, predicted } = await get(path, { start, end: end + 1e-3 });
  const steps = time.map((each, row) => each - (time[row - 1] ?? each));
  const gap = GAP_STEPS * steps.toSorted((a, b) => a - b)[steps.length >> 1];
  const breaks = steps.flatMap((step, row) => (step > gap ? [row] : []));
  return {
    measured: { time, values: measured, breaks },
    predicted: { time, values: predicted, breaks },
  };
}

function lineOf(look, { time, values, breaks }) {
  const after = new Set(breaks);
  return {
    look,
    time: time.flatMap((each, row) => (after.has(row) ? [each, each] : [each])),
    values: values.flatMap((value, row) => (after.has(row) ? [null, value] : [value])),
  };
}

function trace(channel, { measured, predicted }, options) {
  const unit = siUnit(channel.unit);
  const describe = (row) => {
    const time = measured.time[row];
    const other = nearest(predicted.time, time);
    // A thinned trace keeps other moments of the prediction than of the measurement.
    const expected = predicted.time[other] === time ? predicted.values[other] : null;
    const beside = expected === null ? "" : `, predicted ${significant(expected)}`;
    return `${clockTime(time)}: measured ${significant(measured.values[row])}${beside} ${unit}`;
  };
  return h(
    "figure",
    h("figcaption", channel.name, h("span", `from ${dateTime(options.span[0])}`)),
    timeChart({
      label: `${channel.name}, measured and predicted`,
      unit,
      lines: [lineOf("measured", measured), lineOf("predicted", predicted)],
      stops: measured.time,
      describe,
      choose: (span) => setSpan("time", span),
      height: 240,
      ...options,
    }),
    legend([
      ["measured", "Measured"],
      isPredicted(predicted) && ["predicted", "Predicted for the healthy building"],
    ]),
    !measured.time.length && notice("No samples of this channel are kept for this time."),
  );
}

const isPredicted = ({ values }) => values.some((value) => value !== null);

/** The channel in the address, or else the highest of the `preferred`, and a way to change it. */
function chooseChannel({ channels }, preferred = []) {
  const usual = channels.filter(({ name }) => preferred.includes(name));
  const highest = [usual, channels.filter(isMotion), channels]
    .find((some) => some.length)
    .reduce((a, b) => ((b.level ?? -1) > (a.level ?? -1) ? b : a));
  const channel = channels.find(({ name }) => name === view().channel) ?? highest;
  const options = channels.map((each) => [each.name, `${each.name} (${placeOf(each)})`]);
  const choose = (name) => setView({ channel: name });
  return { channel, picker: select(options, channel.name, choose, { "aria-label": "Channel" }) };
}

/** Returns a function that loads and draws an event's card, from the archive. */
export function eventTraceCard(id) {
  const recall = remembered();
  return async (structure, event, preferred) => {
    const { channel, picker } = chooseChannel(structure, preferred);
    const span = spanIn("time") ?? [event.start, Math.max(event.end, event.start + 1)];
    const path = `${structurePath(id)}/events/${event.id}/channels/${encodeURIComponent(channel.name)}/trace`;
    const found = await recall(`${path} ${span} ${event.revision}`, () =>
      get(path, { start: span[0], end: span[1] }),
    );
    const bounds = [event.start - AROUND_SECONDS, event.end + AROUND_SECONDS];
    const clipped = event.sensor_faults.some(
      (fault) => fault.channel === channel.name && fault.kind === "clipped",
    );
    return card(
      TITLE,
      picker,
      clipped && notice(h("strong", "Clipped. "), "The floor moved more than this trace shows."),
      trace(channel, found, { span, bounds, reset: "Whole event" }),
      hint(
        isPredicted(found.predicted)
          ? "A difference says that something changed, not what. The damage index and the sensors say more."
          : "No prediction: this channel is an input, or no baseline covered it.",
      ),
    );
  };
}

/** Returns a function that loads and draws the live card. A span in the address holds it still. */
export function liveCard(id) {
  const recall = remembered();
  return async (structure, status, preferred = [], usualSpan = /** @type {any} */ (null)) => {
    const { channel, picker } = chooseChannel(structure, preferred);
    const state = status.channels.find((each) => each.name === channel.name);
    const newest = state?.newest_sample ?? null;
    if (newest === null) {
      const advice = "The Set-up tab shows how to send them.";
      return card(TITLE, picker, empty("No samples from this channel", advice));
    }
    const held = spanIn("time") ?? usualSpan;
    const span = held ?? [newest - LIVE_SECONDS, newest];
    const settled = Math.min(newest, span[1] + structure.monitor.lateness);
    const found = await recall(`${span} ${settled} ${channel.name}`, () =>
      loadRecent(id, channel.name, span),
    );
    const bounds = [Math.min(span[0], newest - structure.monitor.retention), newest];
    const onchange = ({ target }) => {
      const start = new Date(target.value).getTime() / 1000;
      if (start) setSpan("time", [start, start + span[1] - span[0]]);
    };
    const start = { type: "datetime-local", step: 1, value: localInput(span[0]), onchange };
    return card(
      TITLE,
      [
        picker,
        !usualSpan && button(held ? "Resume" : "Pause", () => setSpan("time", held ? null : span)),
        held && h("input", { ...start, "aria-label": `From, in ${ZONE} time` }),
      ],
      (held || !status.receiving || state.state === "silent") &&
        notice(
          h("strong", "Not live. "),
          held ? "Held at a chosen time." : (staleness(status) ?? "This channel is silent."),
        ),
      trace(channel, found, { span, bounds, widest: WIDEST_SECONDS, reset: "Reset" }),
      !held &&
        state.state !== "silent" &&
        hint(
          PREDICTIONS[state.prediction]?.meaning ??
            "No prediction: this channel is an input, or no baseline covers it.",
        ),
    );
  };
}
