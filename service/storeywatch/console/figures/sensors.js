// The health of each channel.

import { h } from "../dom.js";
import { ago, NONE, placeOf, sentence, significant } from "../format.js";
import { list, table } from "../ui/blocks.js";
import { badge } from "../ui/condition.js";

const FAULTS = {
  dead: "Dead",
  stuck: "Stuck",
  noise: "Noisy",
  clipped: "Clipped",
  reversed: "Reversed",
  gain: "Wrong gain",
  swapped: "Swapped",
  skew: "Clock is off",
  silent: "Silent",
};

export const PREDICTIONS = {
  warming: { label: "Warming up", meaning: "The prediction is warming up after a start or a gap." },
  ok: { label: "As predicted", meaning: "The response follows the healthy prediction." },
  unexplained: {
    label: "Too quiet to judge",
    meaning: "The ground is not what moves the building now, so the two traces need not agree.",
  },
  extrapolating: {
    label: "Too strong to judge",
    meaning:
      "The shaking is much stronger than any in the baseline, so a difference proves nothing.",
  },
  exceeded: { label: "Departs", meaning: "The response departs from the healthy prediction." },
};

/** `state` is `ok`, `recorded`, `waiting` or the kind of a fault. */
export function sensorBadge(state) {
  if (state === "ok") return badge("no_change_seen", "Sending");
  if (state === "recorded") return badge("no_change_seen", "Recorded");
  return state === "waiting"
    ? badge("cannot_tell", "No samples")
    : badge("warning", FAULTS[state] ?? state);
}

export const faultList = (faults) =>
  list(
    faults.map(({ channel, kind, detail }) => [
      h("strong", channel),
      ": ",
      sentence(FAULTS[kind] ?? kind),
      " ",
      detail && sentence(detail),
    ]),
  );

export function sensorTable(structure, status) {
  const described = new Map(structure.channels.map((channel) => [channel.name, channel]));
  const suspected = new Map(
    status.damage.sensor_faults.map((fault) => [fault.channel, fault.kind]),
  );
  const stateOf = ({ name, state }) => (state === "ok" && suspected.get(name)) || state;
  const rows = status.channels
    .toSorted((a, b) => Number(stateOf(a) === "ok") - Number(stateOf(b) === "ok"))
    .map((channel) => [
      h("strong", channel.name),
      sensorBadge(stateOf(channel)),
      placeOf(described.get(channel.name) ?? {}),
      channel.heard ? ago(channel.heard) : "Never",
      prediction(channel),
    ]);
  return [
    table(["Channel", "State", "Place", "Last heard", "Prediction"], rows),
    faultList(status.damage.sensor_faults),
  ];
}

function prediction({ prediction: state, residual, residual_threshold }) {
  const label = PREDICTIONS[state]?.label ?? state ?? NONE;
  if (state !== "ok" && state !== "exceeded") return label;
  return [
    state === "exceeded" ? badge("warning", label) : label,
    h("small", `residual ${significant(residual, 2)}, limit ${significant(residual_threshold, 2)}`),
  ];
}
