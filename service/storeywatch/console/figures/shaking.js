// How hard an event shook the ground and the floors, and what it did to the frequencies.

import { setView, view } from "../address.js";
import { h } from "../dom.js";
import {
  atLeast,
  capitalised,
  GRAVITY,
  inG,
  NONE,
  percent,
  placeOf,
  signedPercent,
  significant,
} from "../format.js";
import { card, empty, facts, hint, table } from "../ui/blocks.js";
import { levelText } from "../ui/condition.js";
import { select } from "../ui/fields.js";
import { chart, legend, SERIES } from "./chart.js";
import { modeKind } from "./modes.js";
import { levelAxis, logAxis, numberAxis } from "./scale.js";

const MODES_SHOWN = 6;

export function accelerationsCard(structure, event) {
  const title = "Floor accelerations";
  if (!event.peaks.length) return card(title, null, empty("Not measured", "No channel gave one."));
  const directions = [...new Set(event.peaks.map((peak) => peak.direction))].sort();
  const floors = [...Map.groupBy(event.peaks, (peak) => peak.level)].sort(([a], [b]) => b - a);
  const strongest = (peaks, direction) => {
    const own = peaks.filter((peak) => peak.direction === direction);
    const [peak] = own.sort((a, b) => b.acceleration - a.acceleration);
    return peak && { ...peak, at_least: own.some((each) => each.at_least) };
  };
  const cell = (peak) =>
    peak
      ? [
          `${peak.at_least ? "≥ " : ""}${inG(peak.acceleration)}`,
          peak.damage_level && peak.damage_level !== "none" && h("div.hint", peak.damage_level),
        ]
      : NONE;
  const rows = floors.map(([level, peaks]) => [
    placeOf({ level }),
    ...directions.map((direction) => cell(strongest(peaks, direction))),
  ]);
  const lines = directions.map((direction, place) => ({
    look: SERIES[place],
    marked: true,
    points: floors.flatMap(([level, peaks]) => {
      const peak = strongest(peaks, direction);
      return peak ? [[peak.acceleration / GRAVITY, level]] : [];
    }),
  }));
  const anyBound = event.peaks.some((peak) => peak.at_least);
  return card(
    title,
    null,
    h(
      "div.pair.narrow-tables",
      h(
        "figure",
        chart({
          label: "Peak acceleration against level",
          x: numberAxis([0, ...event.peaks.map((peak) => peak.acceleration / GRAVITY)]),
          y: levelAxis(structure.storeys.length),
          lines,
          titles: [anyBound ? "Peak as recorded, g" : "Peak, g", "Level"],
          height: 170,
        }),
        legend(directions.map((direction, place) => [SERIES[place], direction])),
      ),
      table(["Level", ...directions.map((direction) => `In ${direction}`)], rows),
    ),
    facts([
      [
        "Damage to ceilings and services",
        event.acceleration_level && capitalised(levelText(event.acceleration_level, anyBound)),
      ],
      ...event.base_shears.map(({ direction, ratio, force, at_least, estimated }) => [
        `Base shear in ${direction}`,
        capitalised(atLeast(`${percent(ratio, 0)} of the weight`, at_least, estimated)) +
          (force === null ? "" : `, ${significant(force / 1000)} kN`),
      ]),
    ]),
    anyBound && hint("≥ marks a channel that clipped or missed part of the shaking."),
  );
}

/** A mode is followed by its frequency in the baseline, since a window may miss or add one. */
function modeRows(phases) {
  const rows = new Map();
  phases.forEach((phase, column) => {
    for (const mode of phase?.modes.filter(({ change }) => change !== null) ?? []) {
      const healthy = mode.frequency / (1 + mode.change);
      const key = [...rows.keys()].find((each) => Math.abs(each / healthy - 1) < 1e-3) ?? healthy;
      if (!rows.has(key)) rows.set(key, { label: modeKind(mode), found: [] });
      rows.get(key).found[column] = mode.frequency;
    }
  });
  if (rows.size) return [...rows].sort(([a], [b]) => a - b).map(([, row]) => row);
  return ["x", "y"].flatMap((direction) =>
    [0, 1, 2]
      .map((mode) => ({
        label: `Mode ${mode + 1} in ${direction}`,
        found: phases.map((phase) => phase?.frequencies[direction]?.[mode]),
      }))
      .filter(({ found }) => found.some(Boolean)),
  );
}

export function frequenciesCard({ before, during, after, frequencies }) {
  const rows = modeRows([before, during, after])
    .slice(0, MODES_SHOWN)
    .map(({ label, found }) => [
      label,
      ...[0, 1, 2].map((phase) => found[phase]?.toPrecision(4) ?? NONE),
      found[0] && found[2] ? signedPercent(found[2] / found[0] - 1) : NONE,
    ]);
  const alone = Object.entries(frequencies).map(
    ([direction, found]) =>
      `${found.map((each) => significant(each)).join(", ")} Hz in ${direction}`,
  );
  return card(
    "Frequencies",
    null,
    rows.length
      ? h("div.narrow-tables", table(["Mode, Hz", "Before", "During", "After", "Change"], rows))
      : hint("Following the modes through an event needs a baseline and sound sensors."),
    alone.length > 0 && hint(`In this record alone, with no baseline: ${alone.join("; ")}.`),
  );
}

/** Null if there are none. The address holds which floor's is drawn beside the ground's. */
export function spectraCard({ spectra, floor_spectra, frequencies }) {
  const all = [...spectra, ...floor_spectra];
  if (!all.length) return null;
  const chosen = all.find(({ channel }) => channel === view().spectrum) ?? all[0];
  const ground = spectra.find(({ direction }) => direction === chosen.direction);
  const pointsOf = ({ periods }, values) =>
    periods.flatMap((period, row) =>
      values[row] === null ? [] : [[period, values[row] / GRAVITY]],
    );
  const curves = [
    ["main", placeOf(chosen), pointsOf(chosen, chosen.accelerations)],
    ground &&
      ground !== chosen && ["faint", placeOf(ground), pointsOf(ground, ground.accelerations)],
    chosen.design && ["predicted", "Design spectrum", pointsOf(chosen, chosen.design)],
  ].filter(Boolean);
  const options = all.map((each) => [each.channel, `${placeOf(each)} (${each.channel})`]);
  const modes = frequencies[chosen.direction] ?? [];
  return card(
    "Response spectra",
    select(options, chosen.channel, (spectrum) => setView({ spectrum }), {
      "aria-label": "Spectrum",
    }),
    chart({
      label: `Response spectrum of ${chosen.channel}`,
      x: logAxis(chosen.periods[0], chosen.periods.at(-1)),
      y: numberAxis([0, ...curves.flatMap(([, , points]) => points.map((point) => point[1]))]),
      lines: curves.map(([look, , points]) => ({ look, points })),
      marks: modes.map((frequency, place) => ({ at: 1 / frequency, label: place + 1 })),
      titles: ["Period, s", "Pseudo-acceleration, g"],
      height: 190,
    }),
    legend([...curves, modes.length > 0 && ["threshold", "The building's modes"]]),
    hint(
      `At ${percent(chosen.damping, 0)} damping. `,
      chosen.design_ratio !== null &&
        `The ground reached ${percent(chosen.design_ratio, 0)} of the design spectrum.`,
    ),
  );
}
