// Numbers, times and names as people read them. Times are in the reader's zone, which is named.

import { now } from "./api.js";

export const GRAVITY = 9.80665;
export const NONE = "–";

const DATE_TIME = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  year: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  timeZoneName: "short",
});
const CLOCK = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  timeZoneName: "short",
});
const LIST = new Intl.ListFormat("en-GB");
/** Storeys in a headline. */
const MOST_NAMED = 3;
export const ZONE = CLOCK.resolvedOptions().timeZone;
const SI_UNITS = {
  g: "m/s²",
  gal: "m/s²",
  degC: "°C",
  mrad: "rad",
  urad: "rad",
  deg: "rad",
  microstrain: "strain",
  "%": "of 1",
  "km/h": "m/s",
};

/** Whether a channel measures vibration, and not tilt, a crack, the weather or the like. */
export const isMotion = ({ unit, quantity = "displacement" }) =>
  /^(g|gal|[cm]?m(\/s2?)?)$/.test(unit) && !["crack", "wind"].includes(quantity);

export function dateTime(seconds) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.valueOf()) ? `Unix time ${seconds}` : DATE_TIME.format(date);
}

export const clockTime = (seconds) => CLOCK.format(Math.round(seconds * 1000));
export const zoneName = (seconds) => CLOCK.formatToParts(seconds * 1000).at(-1)?.value;

/** As a `datetime-local` field holds it. */
export function localInput(seconds) {
  const shift = 60 * new Date(seconds * 1000).getTimezoneOffset();
  return new Date(1000 * (seconds - shift)).toISOString().slice(0, 19);
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 2 * 86_400) return `${Math.round(seconds / 3600)} h`;
  if (seconds < 730 * 86_400) return `${Math.round(seconds / 86_400)} days`;
  return `${Math.round(seconds / (365.25 * 86_400))} years`;
}

export function ago(seconds) {
  const age = now() - seconds;
  if (Math.abs(age) < 5) return "just now";
  return age > 0 ? `${duration(age)} ago` : `${duration(-age)} ahead`;
}

const withMinus = (text) => text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");

export const fixed = (value, decimals) => withMinus(value.toFixed(decimals));
export const percent = (share, decimals = 1) => `${fixed(100 * share, decimals)}%`;

export const signedPercent = (share) => `${share >= 5e-4 ? "+" : ""}${percent(share)}`;
export const driftPercent = (ratio) => percent(ratio, ratio < 1e-3 ? 3 : 2);

/** Marks a figure that is only a lower bound, or an estimate. */
export const atLeast = (text, isBound, isEstimate = false) =>
  `${isBound ? "at least " : isEstimate ? "about " : ""}${text}`;

export function significant(value, digits = 3) {
  if (value === null || value === undefined) return NONE;
  const ordinary = value === 0 || (Math.abs(value) >= 1e-5 && Math.abs(value) < 1e6);
  return withMinus(
    ordinary ? String(Number(value.toPrecision(digits))) : value.toExponential(digits - 1),
  );
}

export const inG = (acceleration) => `${significant(acceleration / GRAVITY, 2)} g`;
export const siUnit = (unit) => SI_UNITS[unit] ?? unit.replace(/^[cm]m/, "m").replace("2", "²");
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capitalised(text) + (/[.!?]$/.test(text) ? "" : ".");
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const nameOf = (structure) => structure.name || structure.id;
export const runLabel = (run) => (run.length === 1 ? `${run[0]}` : `${run[0]}-${run.at(-1)}`);

/** Sorted numbers, as runs of neighbours. */
export function runsOf(numbers) {
  const runs = [];
  for (const number of [...new Set(numbers)].sort((a, b) => a - b)) {
    if (runs.at(-1)?.at(-1) === number - 1) runs.at(-1).push(number);
    else runs.push([number]);
  }
  return runs;
}

/** As in "storey 2" or "storeys 1, 3-5". */
export const nameStoreys = (numbers) =>
  `${new Set(numbers).size === 1 ? "storey" : "storeys"} ${runsOf(numbers).map(runLabel).join(", ")}`;

/** As in "Start at storeys 5, 2 and 8"; null if there are none. */
export function startAt(lookFirst) {
  const named = lookFirst.slice(0, MOST_NAMED).map(String);
  const noun = named.length === 1 ? "storey" : "storeys";
  return named.length ? `Start at ${noun} ${LIST.format(named)}` : null;
}

export const indexLabel = ({ storeys, direction }) =>
  `${capitalised(nameStoreys(storeys))}, ${direction}`;

/** As in "on the high-x side"; null if there is none. */
export const sideOf = ({ side, direction }) =>
  side ? `on the ${side}-${direction === "x" ? "y" : "x"} side` : null;

export function placeOf({ level, direction = "" }) {
  if (level === undefined) return NONE;
  return [level === 0 ? "Ground" : `Level ${level}`, direction].filter(Boolean).join(", ");
}

export const remarkText = ({ by, time, note }) =>
  `${by}, ${dateTime(time)}${note ? `: “${note}”` : ""}`;
