// Indices and frequencies over time, from single windows or from their hourly and daily sums.

import { setSpan, setView, spanIn, view } from "../address.js";
import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { counted, dateTime, indexLabel, percent, runLabel } from "../format.js";
import { card, empty, hint } from "../ui/blocks.js";
import { storeyRows } from "../ui/condition.js";
import { select } from "../ui/fields.js";
import { legend } from "./chart.js";
import { extent } from "./scale.js";
import { timeChart } from "./time-chart.js";

const SPANS = [
  { key: "hour", label: "Last hour", seconds: 3600 },
  { key: "6-hours", label: "Last 6 hours", seconds: 21_600 },
  { key: "week", label: "Last week", seconds: 7 * 86_400, by: "hours" },
  { key: "3-months", label: "Last 3 months", seconds: 92 * 86_400, by: "hours" },
  { key: "10-years", label: "Last 10 years", seconds: 3653 * 86_400, by: "days" },
];
const MEANS = { hours: "hourly mean", days: "daily mean" };
const MODES_SHOWN = 3;
/** A frequency's axis spans at least this share either way, so that scatter looks like no trend. */
const LEAST_FREQUENCY_RANGE = 0.02;

const keyOf = (index) => `${runLabel(index.storeys)}${index.direction}`;
const find = (point, key) => point?.rows.get(key);
const hasResult = (point) => point.rows.size > 0 || Object.keys(point.frequencies).length > 0;

/** Adds `rows`, by their keys: each storey, then the runs between sensors. */
function withRows(point, describe = (row) => row) {
  const rows = [...storeyRows(point), ...point.indices];
  return { ...point, rows: new Map(rows.map((row) => [keyOf(row), describe(row)])) };
}

/** Returns a function that loads and draws the two cards. The span ends at the newest window. */
export function historyCards(id) {
  const recall = remembered();
  return async (structure, { damage, assessed_at }) => {
    const span = SPANS.find(({ key }) => key === view().span) ?? SPANS[0];
    const points = await recall(`${span.key} ${damage.end} ${assessed_at}`, () =>
      load(id, span, damage.end),
    );
    const spans = select(
      SPANS.map(({ key, label }) => [key, label]),
      span.key,
      (key) => setView({ span: key, zoom: null }),
      { "aria-label": "Span" },
    );
    const latest = points.findLast(hasResult);
    if (!latest) {
      const advice = "Each assessed window adds a point. Older results may lie in a longer span.";
      return { indices: card("Index history", spans, empty("No results in this span", advice)) };
    }
    const series = timeline(points, span, structure.monitor);
    const indexed = points.findLast((point) => point.rows.size);
    const frequencies = frequencyCharts(series, latest.frequencies, !indexed);
    if (!indexed) return { frequencies: card("Frequency history", spans, frequencies) };
    const labels = new Map(
      points.flatMap((point) => [...point.rows].map(([key, row]) => [key, indexLabel(row)])),
    );
    const chosen = labels.has(view().storey) ? view().storey : keyOf(mostTelling(indexed));
    const storeys = select([...labels], chosen, (storey) => setView({ storey }), {
      "aria-label": "Storey",
    });
    const newest = span.by && withRows(damage.last_assessed ?? damage);
    return {
      indices: card("Index history", [storeys, spans], indexChart(series, labels, chosen, newest)),
      frequencies: frequencies.length > 0 && card("Frequency history", null, frequencies),
    };
  };
}

/** The worst damaged storey; otherwise the first, so that the choice does not jump with scatter. */
function mostTelling({ rows }) {
  const damaged = [...rows.values()].filter((row) => row.damaged || row.finding === "changed");
  return damaged.sort((a, b) => b.index - a.index)[0] ?? rows.values().next().value;
}

async function load(id, { seconds, by = "" }, end) {
  if (end === null) return [];
  const query = { start: end - seconds, limit: 5000 };
  if (!by) {
    const { assessments } = await get(`${structurePath(id)}/assessments`, query);
    return assessments.map((assessment) => withRows(assessment));
  }
  const { rollups } = await get(`${structurePath(id)}/history`, { ...query, by });
  const withRange = (index) => ({ ...index, low: index.least, high: index.greatest });
  return rollups.map((rollup) =>
    withRows({ ...rollup, end: Math.min(rollup.end, end) }, withRange),
  );
}

/** Lines break where nothing was assessed, and `cannot_tell` is shaded: neither is a zero. */
function timeline(points, span, monitor) {
  const [first, pause] = span.by ? [points[0].start, 0] : [points[0].end, monitor.every];
  const last = points.at(-1).end;
  const margin = Math.max(0.03 * (last - first), 10);
  const blanks = [];
  points.forEach((point, place) => {
    if (hasResult(point)) return;
    const from = Math.max(point.start, points[place - 1]?.end ?? first - margin);
    if (blanks.at(-1)?.[1] === from) blanks.at(-1)[1] = point.end;
    else blanks.push([from, point.end]);
  });
  const rows = points.flatMap((point, place) =>
    place === 0 || point.start <= points[place - 1].end + pause ? [point] : [null, point],
  );
  const bounds = [first - margin, last + margin];
  return {
    mean: MEANS[span.by],
    time: rows.map((point, place) => (point ?? rows[place + 1]).end),
    column: (pick) => rows.map((point) => (point && pick(point)) ?? null),
    frame: (textOf) => ({
      bounds,
      span: spanIn("zoom") ?? bounds,
      choose: (chosen) => setSpan("zoom", chosen),
      blanks,
      stops: points.map((point) => point.end),
      describe: (stop) => {
        const { end, reason } = points[stop];
        const text = textOf(points[stop]) ?? `cannot tell${reason ? `: ${reason}` : ""}`;
        return `To ${dateTime(end)}: ${text}`;
      },
    }),
  };
}

/** A mean hides a loss that began within its hour, so `newest` adds the last single window. */
function indexChart({ mean, time, column, frame }, labels, chosen, newest) {
  const percents = (key, name) =>
    column((point) => find(point, key) && 100 * find(point, key)[name]);
  const others = [...labels.keys()].filter((key) => key !== chosen);
  const [values, low, high] = ["index", "low", "high"].map((name) => percents(chosen, name));
  const present = newest && find(newest, chosen);
  const lines = [
    ...others.map((key) => ({ look: "faint", time, values: percents(key, "index") })),
    { look: "main", time, values, low, high },
    ...(present ? [{ look: "newest", time: [newest.end], values: [100 * present.index] }] : []),
  ];
  const [least, greatest] = extent([-5, 10, ...low, ...high, ...lines.flatMap((l) => l.values)]);
  const text = (point) => {
    const index = find(point, chosen);
    if (!index) return null;
    const range = `${percent(index.low)} to ${percent(index.high)}`;
    return mean
      ? `${counted(index.windows, "window")} from ${range}, with a mean of ${percent(index.index)}`
      : `${percent(index.index)} lost (${range})`;
  };
  const label = labels.get(chosen);
  return [
    timeChart({
      label: `Stiffness lost over time: ${label}`,
      unit: mean ? `Stiffness lost, %, ${mean}` : "Stiffness lost, %",
      lines,
      limits: [Math.max(least, -50) - 1, Math.min(greatest, 100) + 2],
      height: 300,
      reset: "Whole span",
      ...frame(text),
    }),
    legend([
      ["main", mean ? `${label}: ${mean}, least and greatest` : `${label}, with its interval`],
      present && ["newest", `Newest window: ${percent(present.index)}`],
      others.length > 0 && ["faint", "Others"],
      frame(text).blanks.length > 0 && ["blank", "Cannot tell"],
    ]),
  ];
}

function frequencyCharts({ mean, time, column, frame }, latest, withTools) {
  const modes = Object.entries(latest)
    .flatMap(([direction, found]) =>
      found.map((frequency, mode) => ({ direction, frequency, mode })),
    )
    .sort((a, b) => a.frequency - b.frequency)
    .slice(0, MODES_SHOWN);
  const figure = ({ direction, frequency, mode }, place) => {
    const of = (point) => point.frequencies[direction]?.[mode];
    const values = column(of);
    const [low, high] = extent([frequency, ...values]);
    const label = `Mode ${mode + 1} in ${direction}`;
    const hertz = (value) => value && `${value.toPrecision(4)} Hz${mean ? `, ${mean}` : ""}`;
    return h(
      "figure",
      h("figcaption", label, h("b", hertz(frequency))),
      timeChart({
        label,
        unit: "Hz",
        lines: [{ look: "main", time, values }],
        limits: [(1 - LEAST_FREQUENCY_RANGE) * low, (1 + LEAST_FREQUENCY_RANGE) * high],
        height: 120,
        reset: withTools && place === modes.length - 1 ? "Whole span" : undefined,
        ...frame((point) => hertz(of(point))),
      }),
    );
  };
  const note = mean && hint("A mean smooths over a change within its time.");
  return modes.length ? [modes.map(figure), note] : [];
}
