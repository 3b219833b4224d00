// The building from above, with its sensors and the side that changed.

import { h } from "../dom.js";
import {
  capitalised,
  isMotion,
  nameStoreys,
  percent,
  runLabel,
  runsOf,
  sideOf,
  significant,
} from "../format.js";
import { card, hint, list } from "../ui/blocks.js";
import { losses } from "../ui/condition.js";
import { legend } from "./chart.js";
import { extent } from "./scale.js";

/** A plan is drawn no more slender than this. */
const MOST_SLENDER = 4;
const EDGES = { x: { low: "bottom", high: "top" }, y: { low: "left", high: "right" } };

/**
 * Null if no sensor has a position. `drifts` adds the edges that passed their limit.
 * @param {{faulty?: string[], drifts?: any[]}} options
 */
export function planCard(structure, assessment, options = {}) {
  const { faulty = [], drifts = [] } = options;
  const placed = structure.channels.filter((each) => each.position && isMotion(each));
  const [x, y] = [0, 1].map((axis) =>
    structure.plan ? [0, structure.plan[axis]] : extent(placed.map((c) => c.position[axis])),
  );
  const [length, width] = [x[1] - x[0], y[1] - y[0]];
  if (!placed.length || !(length || width)) return null;
  /** @type {(value: number, range: number[]) => number} */
  const share = (value, [low, high]) => (high > low ? (100 * (value - low)) / (high - low) : 50);
  const broken = new Set([...faulty, ...(assessment?.sensor_faults ?? []).map((f) => f.channel)]);
  const groups = Map.groupBy(placed, ({ position }) => String(position));
  const mark = (channels) => {
    const [along, up] = [share(channels[0].position[0], x), share(channels[0].position[1], y)];
    const turns = new Map(channels.map((c) => [turnOf(c), c.direction]));
    const levels = runsOf(channels.map(({ level }) => level)).map(runLabel);
    return h(
      "div.post",
      { style: { left: `${along}%`, bottom: `${up}%`, "--along": along } },
      [...turns].map(
        ([turn, direction]) =>
          direction !== "z" && h("i.arrow", { style: { rotate: `${-turn}deg` } }),
      ),
      h("i.sensor", { class: channels.some(({ name }) => broken.has(name)) && "faulty" }),
      h("span", { title: channels.map(({ name }) => name).join(", ") }, levels.join(", ")),
    );
  };
  const findings = [
    ...(assessment ? losses(assessment) : []).map((index) => ({
      ...index,
      text: `lost ${percent(index.index, 0)} of its stiffness`,
    })),
    ...drifts
      .filter((drift) => drift.exceeded && drift.side)
      .map((drift) => ({ ...drift, text: "drifted past its limit" })),
  ];
  const edges = new Set(findings.map(({ direction, side }) => EDGES[direction]?.[side]));
  edges.delete(undefined);
  const aspect = Math.min(Math.max(length / width, 1 / MOST_SLENDER), MOST_SLENDER);
  /** @type {(range: number[]) => string} */
  const size = ([low, high]) => `${significant(low)} to ${significant(high)} m`;
  return card(
    "Plan",
    null,
    h(
      "div.plan",
      { role: "img", "aria-label": "The plan with its sensors", style: { "--aspect": aspect } },
      h("span.up", `y, ${size(y)} →`),
      h(
        "div.floor",
        [...edges].map((edge) => h("i.edge", { class: edge })),
        [...groups.values()].map(mark),
      ),
      h("span.along", `x, ${size(x)} →`),
    ),
    legend([
      ["sensor", "Sensors, with their levels and directions"],
      placed.some(({ name }) => broken.has(name)) && ["sensor faulty", "Faulty or silent"],
      edges.size > 0 && ["changed-edge", "The side that changed"],
    ]),
    list(
      findings.map(
        (found) =>
          `${capitalised(nameStoreys(found.storeys))} ${found.text} in ${found.direction}, ${sideOf(found) ?? "evenly or on a side that cannot be told"}.`,
      ),
    ),
    !structure.plan && hint("No plan is given, so the outermost sensors stand for its edges."),
  );
}

/** Degrees anticlockwise from x. */
const turnOf = ({ direction, angle = 0 }) => ({ x: angle, y: 90 + angle })[direction] ?? -1;
