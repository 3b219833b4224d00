// A channel's samples against what the healthy building would have done.

import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, placeOf, siUnit } from "../format.js";
import { refresh } from "../screen.js";
import { button, card, empty, hint, notice } from "../ui/blocks.js";
import { staleness } from "../ui/condition.js";
import { select } from "../ui/fields.js";
import { chart, legend } from "./chart.js";
import { numberAxis, timeAxis } from "./scale.js";
import { PREDICTIONS } from "./sensors.js";

const LIVE_SECONDS = 15;
/** Longer traces keep the extremes of this many slices, so that no peak is lost. */
const SLICES = 1000;
/** A step this many times the usual one is a gap, and no line is drawn across it. */
const GAP_STEPS = 5;

export const loadSeries = (id, name, start, end) =>
  get(`${structurePath(id)}/channels/${encodeURIComponent(name)}/series`, { start, end });

export function trace(channel, series, start, end) {
  const measured = pointsOf(series.time, series.measured);
  const predicted = pointsOf(series.time, series.predicted);
  const y = numberAxis([...measured, ...predicted].map((point) => point?.[1]));
  const lines = [
    { look: "measured", points: measured },
    { look: "predicted", points: predicted },
  ];
  const label = `${channel.name}, measured and predicted`;
  return h(
    "figure",
    h("figcaption", `${channel.name}, ${siUnit(channel.unit)}`, h("span", `to ${dateTime(end)}`)),
    chart({ label, x: timeAxis(start, end), y, lines, height: 200 }),
    legend([
      ["measured", "Measured"],
      predicted.some(Boolean) && ["predicted", "Predicted for the healthy building"],
    ]),
  );
}

function pointsOf(time, values) {
  const steps = time
    .slice(1)
    .map((each, place) => each - time[place])
    .sort((a, b) => a - b);
  const gap = GAP_STEPS * steps[steps.length >> 1];
  const size = Math.ceil(time.length / SLICES);
  const points = [];
  let slice = [];
  const close = () => {
    const sorted = slice.toSorted((a, b) => a[1] - b[1]);
    points.push(...slice.filter((point) => point === sorted[0] || point === sorted.at(-1)));
    slice = [];
  };
  values.forEach((value, place) => {
    const isBroken = value === null || time[place] - time[place - 1] > gap;
    if (isBroken || slice.length === size) close();
    if (isBroken && points.at(-1)) points.push(null);
    if (value !== null) slice.push([time[place], value]);
  });
  close();
  return points;
}

/** Returns a function that loads and draws the card. It starts on the highest channel. */
export function liveCard(id) {
  const recall = remembered();
  let view = { name: null, heldAt: null };
  const change = (changes) => {
    view = { ...view, ...changes };
    refresh();
  };
  return async (structure, status) => {
    const { channels } = structure;
    const highest = channels.reduce((a, b) => ((b.level ?? -1) > (a.level ?? -1) ? b : a));
    const channel = channels.find((each) => each.name === view.name) ?? highest;
    const state = status.channels.find((each) => each.name === channel.name);
    const end = view.heldAt ?? state?.newest_sample ?? null;
    const options = channels.map((each) => [each.name, `${each.name} (${placeOf(each)})`]);
    const picker = select(options, channel.name, (name) => change({ name }), {
      "aria-label": "Channel",
    });
    const title = "Measured against predicted";
    if (end === null)
      return card(
        title,
        picker,
        empty("No samples from this channel", "The Set-up tab shows how to send them."),
      );
    const series = await recall(`${end} ${channel.name}`, () =>
      loadSeries(id, channel.name, end - LIVE_SECONDS, end + 1e-3),
    );
    const paused = view.heldAt !== null;
    return card(
      title,
      [picker, button(paused ? "Resume" : "Pause", () => change({ heldAt: paused ? null : end }))],
      (paused || !status.receiving || state.state === "silent") &&
        notice(
          h("strong", "Not live. "),
          paused ? "Paused." : (staleness(status) ?? "This channel is silent."),
        ),
      trace(channel, series, end - LIVE_SECONDS, end),
      !paused &&
        state.state !== "silent" &&
        hint(
          PREDICTIONS[state.prediction]?.meaning ??
            "No prediction: this channel is an input, or no baseline covers it.",
        ),
    );
  };
}
