// How far each storey moved in an event, and whether it came back.

import { h } from "../dom.js";
import {
  atLeast,
  driftPercent,
  fixed,
  indexLabel,
  sentence,
  sideOf,
  significant,
} from "../format.js";
import { card, empty, hint, list } from "../ui/blocks.js";
import { badge } from "../ui/condition.js";
import { chart, legend } from "./chart.js";
import { numberAxis } from "./scale.js";

const fromTheRoof = (a, b) => a.direction.localeCompare(b.direction) || b.storeys[0] - a.storeys[0];
const millimetres = (metres) => `${significant(1000 * metres)} mm`;

/** Each storey's figures, or the runs between sensors where an event has only those. */
export function driftRows({ drifts_by_storey, drifts }) {
  const rows = drifts_by_storey.map((row) => ({
    ...row,
    storeys: [row.storey],
    peak_ratio: row.high === null ? row.low : row.peak_ratio,
    at_least: row.high === null,
    estimated: !row.measured,
    exceeded: (row.high === null ? row.low : row.peak_ratio) > row.limit,
  }));
  return (rows.length ? rows : drifts).toSorted(fromTheRoof);
}

export function driftCard(event) {
  const { drifts, isolators } = event;
  const storeys = driftRows(event).filter((drift) => !drift.isolator);
  if (!storeys.length && !isolators.length) {
    const advice = "Drift needs working sensors on two levels in one direction.";
    return card("Peak drift", null, empty("Cannot tell", advice));
  }
  const widest =
    1.1 * Math.max(...storeys.flatMap((row) => [row.high ?? row.peak_ratio, row.limit]));
  const doubts = new Set(drifts.flatMap(({ doubt }) => (doubt ? [sentence(doubt)] : [])));
  return card(
    "Peak drift",
    null,
    h(
      "ol.drifts",
      storeys.map((drift) => driftRow(drift, widest)),
      isolators.map(travelRow),
    ),
    legend([
      event.drifts_by_storey.length > 0 && ["interval", "95% interval"],
      ["threshold", "Limit"],
    ]),
    hint(
      "Drift over storey height, the greatest across the plan. ≈ marks a storey that lacks a sensor above or below.",
    ),
    list([...doubts]),
  );
}

function bar({ look, label, share, range, limit, word, value, beside, remarks }) {
  return h(
    "li",
    { class: look },
    h("span", label),
    h(
      "div.track",
      h("i.bar", { style: { left: 0, width: `${100 * share}%` } }),
      range &&
        h("i.whisker", {
          style: { left: `${100 * range[0]}%`, right: `${100 - 100 * range[1]}%` },
        }),
      h("i.limit", { style: { left: `${100 * limit}%` } }),
    ),
    h("div.value", word && h("em", word), h("b", value), h("small", beside)),
    remarks.length > 0 && h("small.remarks", remarks.join(" · ")),
  );
}

function driftRow(drift, widest) {
  const { peak_ratio, low, high, limit, exceeded, doubt, estimated, level, yielded, residual } =
    drift;
  const isBound = drift.at_least;
  const word = exceeded
    ? "Over"
    : doubt
      ? "Doubted"
      : isBound
        ? "Lower bound"
        : high > limit && "May be over";
  const range = residual && `${fixed(100 * residual.low, 2)} to ${fixed(100 * residual.high, 2)}`;
  const mayLean = residual && (yielded !== false || residual.low * residual.high > 0);
  return bar({
    look: exceeded || yielded ? "damaged" : word ? "uncertain" : "unchanged",
    label: indexLabel(drift),
    share: peak_ratio / widest,
    range: high > 0 && [low / widest, high / widest],
    limit: limit / widest,
    word,
    value: `${isBound ? "≥ " : estimated ? "≈ " : ""}${driftPercent(peak_ratio)}`,
    beside:
      high > 0
        ? `${fixed(100 * low, 2)} to ${fixed(100 * high, 2)}`
        : `limit ${driftPercent(limit)}`,
    remarks: [
      level && level !== "none" && atLeast(`${level} damage`, isBound),
      yielded && "yielded",
      mayLean && `permanent drift ${fixed(100 * residual.ratio, 2)}% (${range})`,
      drift.side && `greatest ${sideOf(drift)}`,
      drift.earlier_ratio > 0 && `${driftPercent(drift.earlier_ratio)} in earlier events`,
      drift.storeys.length > 1 && "the mean of these storeys",
    ].filter(Boolean),
  });
}

function travelRow({ storey, peak, clearance, at_least }) {
  const widest = 1.1 * Math.max(peak, clearance);
  return bar({
    look: peak > clearance ? "damaged" : at_least ? "uncertain" : "unchanged",
    label: `Isolators, storey ${storey}`,
    share: peak / widest,
    range: null,
    limit: clearance / widest,
    word: peak > clearance ? "Over" : at_least && "Lower bound",
    value: `${at_least ? "≥ " : ""}${millimetres(peak)}`,
    beside: `of ${millimetres(clearance)}`,
    remarks: ["travel against the clearance; isolators yield by design"],
  });
}

const behaviour = ({ isolator, yielded }) =>
  isolator ? "Isolators" : yielded === false ? "Elastic" : "Undecided";

/** Null if no storey has a loop. */
export function loopsCard(structure, event) {
  const { networks_pending } = event;
  const looped = driftRows(event).filter((drift) => drift.loop);
  if (!looped.length && !networks_pending) return null;
  const weighed = "mass" in structure.storeys[0];
  const [force, energy, size] = weighed ? ["kN", "kJ", 1000] : ["N/kg", "J/kg", 1];
  const figure = (drift) => {
    const points = drift.loop.drift.map((each, row) => [1000 * each, drift.loop.shear[row] / size]);
    const [x, y] = [0, 1].map((column) =>
      numberAxis(
        points.map((point) => point[column]),
        { count: 2 },
      ),
    );
    const harmed = drift.yielded && !drift.isolator;
    const lines = [{ look: harmed ? "measured damaged" : "measured", points }];
    const label = indexLabel(drift);
    return h(
      "figure",
      h("figcaption", h("b", label), harmed ? badge("inspect", "Yielded") : behaviour(drift)),
      chart({ label: `${label}: shear against drift`, x, y, lines, height: 130 }),
      h(
        "small",
        drift.peak_shear > 0 && `Peak ${significant(drift.peak_shear / size)} ${force}. `,
        drift.energy > 0 && `Dissipated ${significant(drift.energy / size, 2)} ${energy}.`,
      ),
    );
  };
  return card(
    "Hysteresis loops",
    null,
    networks_pending &&
      hint("A storey may have yielded. Its network is being trained, and will correct its drift."),
    h("div.multiples", looped.map(figure)),
    looped.length > 0 &&
      hint(`Storey shear in ${force} against drift in mm. A wide loop is a storey that yielded.`),
  );
}
