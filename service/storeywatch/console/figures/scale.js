// Axes: round limits and ticks for numbers and for times.

import { fixed, significant } from "../format.js";

const DAY = 86_400;
const TIME_STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
].concat([1, 2, 7, 14, 30, 61, 91, 183, 365, 730, 1826, 3652].map((days) => days * DAY));
/** As many labels as fit across a phone. */
const TIME_TICKS = 4;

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
  const step = steps.find((each) => multiples(each, low, high).length >= count);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const isLong = step >= 1e6 || (decimals > 5 && Math.abs(high) < 1e-4);
  const label = (value) => (isLong ? significant(value, 2) : fixed(value, decimals)) + suffix;
  return axis(low, high, multiples(step, low, high), label);
}

/** From `start` to `end` in Unix seconds, with ticks on round local times. */
export function timeAxis(start, end) {
  const span = Math.max(end - start, 1);
  const step = TIME_STEPS.find((each) => span / each <= TIME_TICKS) ?? span;
  const zone = -60 * new Date(end * 1000).getTimezoneOffset();
  const label = (time) => new Date(time * 1000).toLocaleString("en-GB", timeParts(step));
  return axis(end - span, end, multiples(step, end - span, end, zone), label);
}

function timeParts(step) {
  if (step >= 61 * DAY) return { month: "short", year: "numeric" };
  if (step >= DAY) return { day: "numeric", month: "short" };
  const clock = { hour: "2-digit", minute: "2-digit" };
  if (step >= 43_200) return { weekday: "short", ...clock };
  return step >= 60 ? clock : { ...clock, second: "2-digit" };
}
