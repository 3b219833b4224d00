// Years of daily medians: against what was expected, against last year, and against temperature.

import { setSpan, spanIn } from "../address.js";
import { h } from "../dom.js";
import { significant } from "../format.js";
import { chart, legend } from "./chart.js";
import { extent, numberAxis } from "./scale.js";
import { timeChart } from "./time-chart.js";

const DAY = 86_400;
const YEAR = 365.2425 * DAY;
/** A line breaks at a gap of this many usual steps. */
const BREAK = 4;
/** A frequency's axis spans at least this share either way, so that scatter looks like no trend. */
const LEAST_RANGE = 0.01;

export const utcDay = (time) => new Date(1000 * time).toISOString().slice(0, 10);

/** A column's days that have a value, as `[noon, value]`. */
export const pointsOf = (table, heading) =>
  (table[heading] ?? []).flatMap((value, row) =>
    value === null ? [] : [[table.time[row] + DAY / 2, value]],
  );

function lineOf(look, points) {
  const steps = points.slice(1).map(([time], row) => time - points[row][0]);
  const usual = steps.toSorted((a, b) => a - b)[steps.length >> 1] ?? DAY;
  const rows = points.flatMap((point, row) =>
    steps[row - 1] > BREAK * usual ? [[point[0] - DAY, null], point] : [point],
  );
  return { look, time: rows.map(([time]) => time), values: rows.map(([, value]) => value) };
}

function frequencyRange(points) {
  const [low, high] = extent(points.map(([, value]) => value));
  return [(1 - LEAST_RANGE) * low, (1 + LEAST_RANGE) * high];
}

/** `series` has `[look, name, points]`; the readout follows the first. `key` holds the zoom. */
function daysChart({ label, unit, series, key, ...more }) {
  const shown = series.filter(([, , points]) => points.length > 0);
  const stops = shown[0][2].map(([time]) => time);
  const [first, last] = extent(shown.flatMap(([, , points]) => points.map(([time]) => time)));
  const bounds = [first - 2 * DAY, last + 2 * DAY];
  const byDay = shown.map(([, name, points]) => [
    name,
    new Map(points.map(([time, value]) => [Math.floor(time / DAY), value])),
  ]);
  const describe = (stop) => {
    const values = byDay.map(([name, values]) => {
      return `${name} ${significant(values.get(Math.floor(stops[stop] / DAY)), 4)}`;
    });
    return `${utcDay(stops[stop])}: ${values.join(", ")}`;
  };
  return [
    timeChart({
      label,
      unit,
      lines: shown.map(([look, , points]) => lineOf(look, points)),
      bounds,
      span: spanIn(key) ?? bounds,
      choose: (chosen) => setSpan(key, chosen),
      stops,
      describe,
      height: 240,
      limits: unit === "Hz" ? frequencyRange(shown.flatMap(([, , points]) => points)) : undefined,
      ...more,
    }),
    shown.length > 1 && legend(shown.map(([look, name]) => [look, name])),
  ];
}

export const againstExpected = (name, measured, expected, marks) =>
  daysChart({
    label: `Daily frequency of ${name}, measured and expected`,
    unit: "Hz",
    series: [
      ["measured", "Measured", measured],
      ["predicted", "Expected", expected],
    ],
    key: "zoom",
    marks,
    reset: "Whole history",
  });

/** Null until the history is longer than a year. */
export function againstLastYear(name, measured) {
  const start = measured.at(-1)[0] - YEAR;
  const moved = measured.map(([time, value]) => [time + 365 * DAY, value]);
  const before = moved.filter(([time]) => time > start && time <= start + YEAR);
  if (before.length === 0) return null;
  return daysChart({
    label: `Daily frequency of ${name}, this year and last`,
    unit: "Hz",
    series: [
      ["measured", "This year", measured.filter(([time]) => time > start)],
      ["healthy", "A year before", before],
    ],
    key: "year",
  });
}

/** The last 30 days stand out, so that a loss shows as a cloud below the others. */
export function againstTemperature(name, measured, temperatures) {
  const degrees = new Map(temperatures);
  const days = measured.filter(([time]) => degrees.has(time));
  if (days.length === 0) return null;
  const recent = days.at(-1)[0] - 30 * DAY;
  const cloud = (look, isRecent) => ({
    look,
    joined: false,
    marked: true,
    points: days
      .filter(([time]) => time > recent === isRecent)
      .map(([time, value]) => [degrees.get(time), value]),
  });
  return h(
    "figure",
    chart({
      label: `Daily frequency of ${name} against temperature`,
      x: numberAxis([...degrees.values()], { count: 5 }),
      y: numberAxis(frequencyRange(days)),
      lines: [cloud("faint", false), cloud("newest", true)],
      titles: ["Temperature, °C", "Hz"],
      height: 200,
    }),
    legend([
      ["earlier", "Earlier days"],
      ["newest", "The last 30 days"],
    ]),
  );
}

/** Any other column, between its `limits` if it has any. */
export function overTime(label, unit, points, { limits = [], marks = [] } = {}) {
  const level = (value) => points.map(([time]) => [time, value]);
  const ends = limits.map((value, end) => [value, end ? "Upper limit" : "Lower limit"]);
  return daysChart({
    label,
    unit,
    series: [
      ["measured", "Daily median", points],
      ...ends.filter(([value]) => value !== null).map(([v, name]) => ["healthy", name, level(v)]),
    ],
    key: "zoom",
    height: 170,
    marks,
  });
}
