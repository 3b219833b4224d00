// Numbers, times and names as people read them. Times are in the reader's zone, which is named.

import { now } from "./api.js";

const GRAVITY = 9.80665;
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
const SI_UNITS = { g: "m/s²", gal: "m/s²", degC: "°C" };

export function dateTime(seconds) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.valueOf()) ? `Unix time ${seconds}` : DATE_TIME.format(date);
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 2 * 86_400) return `${Math.round(seconds / 3600)} h`;
  if (seconds < 730 * 86_400) return `${Math.round(seconds / 86_400)} days`;
  return `${Math.round(seconds / (365.25 * 86_400))} years`;
}

export const ago = (seconds) =>
  now() - seconds < 5 ? "just now" : `${duration(now() - seconds)} ago`;

const withMinus = (text) => text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");

export const fixed = (value, decimals) => withMinus(value.toFixed(decimals));
export const percent = (share, decimals = 1) => `${fixed(100 * share, decimals)}%`;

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

export function placeOf({ level, direction }) {
  if (level === undefined) return NONE;
  return [level === 0 ? "Ground" : `Level ${level}`, direction].filter(Boolean).join(", ");
}

export const remarkText = ({ by, time, note }) =>
  `${by}, ${dateTime(time)}${note ? `: “${note}”` : ""}`;
