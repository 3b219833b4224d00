// Indices and frequencies over time, from single windows or from their hourly and daily sums.

import { get, remembered, structurePath } from "../api.js";
import { h } from "../dom.js";
import { capitalised, dateTime, nameStoreys, percent } from "../format.js";
import { refresh } from "../screen.js";
import { card, empty } from "../ui/blocks.js";
import { select } from "../ui/fields.js";
import { chart, legend } from "./chart.js";
import { extent, numberAxis, timeAxis } from "./scale.js";

const SPANS = [
  { label: "Last hour", seconds: 3600 },
  { label: "Last 6 hours", seconds: 21_600 },
  { label: "Last week", seconds: 7 * 86_400, by: "hours" },
  { label: "Last 3 months", seconds: 92 * 86_400, by: "hours" },
  { label: "Last 10 years", seconds: 3653 * 86_400, by: "days" },
];
const MODES_SHOWN = 3;
/** A frequency's axis spans at least this share either way, so that scatter does not look like a trend. */
const LEAST_FREQUENCY_RANGE = 0.02;

const keyOf = (index) => `${capitalised(nameStoreys(index.storeys))}, ${index.direction}`;

/** Returns a function that loads and draws the two cards. The span ends at the newest window. */
export function historyCards(id) {
  const recall = remembered();
  const view = { span: SPANS[0], storey: null };
  const chooser = (key, label, options, value) => {
    const choose = (chosen) => {
      view[key] = chosen;
      refresh();
    };
    return select(options, value, choose, { "aria-label": label });
  };
  return async (structure, { damage, assessed_at }) => {
    const { span } = view;
    const points = await recall(`${span.label} ${damage.end} ${assessed_at}`, () =>
      load(id, span, damage.end),
    );
    const spans = chooser(
      "span",
      "Span",
      SPANS.map((each) => [each, each.label]),
      span,
    );
    const latest = points.findLast((point) => point.indices.length);
    if (!latest) {
      const advice = "Each assessed window adds a point. Older results may lie in a longer span.";
      return { indices: card("Index history", spans, empty("No results in this span", advice)) };
    }
    const keys = [...new Set(points.flatMap((point) => point.indices.map(keyOf)))];
    const chosen = keys.includes(view.storey) ? view.storey : keyOf(mostTelling(latest.indices));
    const storeys = chooser(
      "storey",
      "Storey",
      keys.map((key) => [key, key]),
      chosen,
    );
    const series = timeline(points, span, structure.monitor);
    return {
      indices: card("Index history", [storeys, spans], indexChart(series, keys, chosen, span)),
      frequencies: card("Frequency history", null, frequencyCharts(series, latest.frequencies)),
    };
  };
}

/** The worst damaged storey; otherwise the first, so that the choice does not jump with the scatter. */
const mostTelling = (indices) =>
  indices.filter((index) => index.damaged).sort((a, b) => b.index - a.index)[0] ?? indices[0];

async function load(id, { seconds, by }, end) {
  if (end === null) return [];
  const query = { start: end - seconds, limit: 5000 };
  if (!by) return (await get(`${structurePath(id)}/assessments`, query)).assessments;
  const { rollups } = await get(`${structurePath(id)}/history`, { ...query, by });
  const withRange = (index) => ({ ...index, low: index.least, high: index.greatest });
  return rollups.map((rollup) => ({
    ...rollup,
    end: Math.min(rollup.end, end),
    indices: rollup.indices.map(withRange),
  }));
}

/** Lines break where nothing was assessed, and `cannot_tell` is hatched: neither is a zero. */
function timeline(points, span, monitor) {
  const [first, pause] = span.by ? [points[0].start, 0] : [points[0].end, monitor.every];
  const last = points.at(-1).end;
  const margin = Math.max(0.03 * (last - first), 10);
  const blanks = [];
  points.forEach((point, place) => {
    if (point.indices.length) return;
    const from = Math.max(point.start, points[place - 1]?.end ?? first - margin);
    if (blanks.at(-1)?.[1] === from) blanks.at(-1)[1] = point.end;
    else blanks.push([from, point.end]);
  });
  const line = (valuesOf) =>
    points.flatMap((point, place) => {
      const values = valuesOf(point);
      const follows = place === 0 || point.start <= points[place - 1].end + pause;
      return [...(follows ? [] : [null]), values ? [point.end, ...values] : null];
    });
  const describe = (textOf) => (time) => {
    const point = points.reduce((a, b) =>
      Math.abs(b.end - time) < Math.abs(a.end - time) ? b : a,
    );
    return [
      dateTime(point.end),
      textOf(point) ?? `Cannot tell${point.reason ? `: ${point.reason}` : ""}`,
    ];
  };
  return { x: timeAxis(first - margin, last + margin), blanks, line, describe };
}

function indexChart({ x, blanks, line, describe }, keys, chosen, span) {
  const find = (point, key) => point.indices.find((index) => keyOf(index) === key);
  const percents = (index, ...names) => index && names.map((name) => 100 * index[name]);
  const others = keys.filter((key) => key !== chosen);
  const lines = [
    ...others.map((key) => ({
      look: "faint",
      points: line((point) => percents(find(point, key), "index")),
    })),
    {
      look: "main",
      marked: true,
      points: line((point) => percents(find(point, chosen), "index", "low", "high")),
    },
  ];
  const values = lines.flatMap(({ points }) => points.flatMap((point) => point?.slice(1)));
  const [least, greatest] = extent([-5, 10, ...values]);
  const y = numberAxis([Math.max(least, -50), Math.min(greatest, 100)], { suffix: "%" });
  const text = (index) =>
    index && `${chosen}: ${percent(index.index)} (${percent(index.low)} to ${percent(index.high)})`;
  const label = `Stiffness lost over time: ${chosen}`;
  return [
    chart({
      label,
      x,
      y,
      lines,
      blanks,
      height: 350,
      describe: describe((point) => text(find(point, chosen))),
    }),
    legend([
      ["main", `${chosen}, with its ${span.by ? "range" : "interval"}`],
      others.length > 0 && ["faint", "Others"],
      blanks.length > 0 && ["blank", "Cannot tell"],
    ]),
  ];
}

function frequencyCharts({ x, blanks, line, describe }, latest) {
  const figure = (direction, frequency, mode, shown) => {
    const of = (point) => point.frequencies[direction]?.[mode];
    const points = line((point) => of(point) && [of(point)]);
    const least = [1 - LEAST_FREQUENCY_RANGE, 1 + LEAST_FREQUENCY_RANGE].map(
      (share) => share * frequency,
    );
    const y = numberAxis([...least, ...points.map((point) => point?.[1])], { count: 2 });
    const label = `Mode ${mode + 1} in ${direction}`;
    const text = describe((point) => of(point) && `${label}: ${of(point).toPrecision(4)} Hz`);
    const lines = [{ look: "main", marked: true, points }];
    return h(
      "figure",
      h("figcaption", label, h("b", `${frequency.toPrecision(3)} Hz`)),
      chart({
        label,
        x,
        y,
        lines,
        blanks,
        height: 64,
        describe: text,
        unlabelledX: mode < shown.length - 1,
      }),
    );
  };
  return Object.entries(latest).map(([direction, found]) =>
    found.slice(0, MODES_SHOWN).map((...mode) => figure(direction, ...mode)),
  );
}
