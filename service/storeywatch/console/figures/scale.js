// Axes: round limits and ticks for numbers and for times.

import { fixed, significant } from "../format.js";

const DAY = 86_400;
const TIME_STEPS = [
  0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800,
  21_600, 43_200,
].concat([1, 2, 7, 14, 30, 61, 91, 183, 365, 730, 1826, 3652].map((days) => days * DAY));

/** The least and greatest of the finite `values`. */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values.filter(Number.isFinite))
    [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 0];
}

function multiples(step, low, high, shift = 0) {
  const first = Math.ceil((low + shift) / step - 1e-9);
  const count = Math.floor((high + shift) / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, number) => (first + number) * step - shift);
}

/** `at(value)` is the place along the axis, in percent. */
const axis = (low, high, ticks, label) => ({
  low,
  high,
  ticks,
  label,
  at: (value) => (100 * (value - low)) / (high - low),
});

/** An axis that holds `values`, with `count` ticks or a few more. */
export function numberAxis(values, { count = 3, suffix = "" } = {}) {
  const [least, greatest] = extent(values);
  const margin = Math.max(0.05 * (greatest - least), 1e-6 * Math.abs(greatest)) || 1;
  const [low, high] = [least - margin, greatest + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / (count + 1)));
  const steps = [10, 5, 2, 1].map((factor) => factor * power);
  const step = steps.find((each) => multiples(each, low, high).length >= count) ?? power;
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const isLong = step >= 1e6 || (decimals > 5 && Math.abs(high) < 1e-4);
  const label = (value) => (isLong ? significant(value, 2) : fixed(value, decimals)) + suffix;
  return axis(low, high, multiples(step, low, high), label);
}

/** The first of 1, 2, 5, 10 ... times a power of ten that is at least `least`. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** From the ground to the roof. */
export const levelAxis = (roof) =>
  axis(-0.04 * roof, 1.04 * roof, multiples(roundStep(Math.max(roof / 6, 1)), 0, roof), String);

/** Between two positive values. */
export function logAxis(low, high) {
  const [first, last] = [Math.log10(low), Math.log10(high)];
  const factors = last - first > 2.5 ? [1] : [1, 2, 5];
  const ticks = multiples(Math.ceil((last - first) / 5), first - 1, last)
    .flatMap((power) => factors.map((factor) => factor * 10 ** power))
    .filter((tick) => tick >= low && tick <= high);
  const label = (value) => (value < 1e-3 ? value.toExponential(0) : significant(value, 1));
  const at = (value) => (100 * (Math.log10(value) - first)) / (last - first);
  return { low, high, ticks, label, at };
}

/** From `start` to `end` in Unix seconds, with at most `count` ticks on round local times. */
export function timeAxis(start, end, count) {
  const step = TIME_STEPS.find((each) => (end - start) / each <= count) ?? end - start;
  const zone = -60 * new Date(end * 1000).getTimezoneOffset();
  const label = (time) =>
    new Date(Math.round(time * 1000)).toLocaleString("en-GB", timeParts(step));
  return axis(start, end, multiples(step, start, end, zone), label);
}

/** @returns {Intl.DateTimeFormatOptions} */
function timeParts(step) {
  if (step >= 61 * DAY) return { month: "short", year: "numeric" };
  if (step >= DAY) return { day: "numeric", month: "short" };
  if (step >= 43_200) return { weekday: "short", hour: "2-digit", minute: "2-digit" };
  if (step >= 60) return { hour: "2-digit", minute: "2-digit" };
  const fractionalSecondDigits = step < 1 ? 2 : undefined;
  return { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits };
}
