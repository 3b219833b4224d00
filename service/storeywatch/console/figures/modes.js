// Measured modes: their figures, their shapes, and where they lie in the spectrum.

import { h } from "../dom.js";
import { fixed, isMotion, NONE, percent, signedPercent, significant } from "../format.js";
import { hint, table } from "../ui/blocks.js";
import { chart, legend, SERIES } from "./chart.js";
import { extent, levelAxis, logAxis, numberAxis } from "./scale.js";

const KINDS = { x: "Sway in x", y: "Sway in y", torsion: "Torsion", mixed: "Mixed" };
/** Below the highest peak by more than this factor, a spectrum shows only the filters. */
const DYNAMIC_RANGE = 1e7;
/** A mode's greatest motion is drawn as this share of the plan's longer side. */
const PLAN_MOTION = 0.3;

export const modeKind = ({ direction }) => KINDS[direction] ?? direction;
export const hertz = (frequency) => `${frequency.toPrecision(4)} Hz`;

/** `action(number)` may give a button for each mode. */
export function modeTable(modes, action) {
  const compared = modes.some((mode) => mode.change !== null);
  const headings = ["Mode", "Frequency", "Damping", ...(compared ? ["Change"] : [])];
  const rows = modes.map((mode, place) => [
    [h("strong", `${place + 1}`), ` ${modeKind(mode)}`],
    `${hertz(mode.frequency)} ± ${significant(mode.frequency_error, 1)}`,
    percent(mode.damping),
    ...(compared ? [mode.change === null ? NONE : signedPercent(mode.change)] : []),
    ...(action ? [action(place + 1)] : []),
  ]);
  return h("div.narrow-tables", table(action ? [...headings, ""] : headings, rows));
}

const isSway = (channel) => isMotion(channel) && channel.direction !== "z";

/** The sensors that stand one above the other, each line from the ground up. */
function sensorLines({ channels }) {
  const lines = new Map();
  for (const channel of channels.filter(isSway).sort((a, b) => a.level - b.level)) {
    const across = channel.direction === "x" ? 1 : 0;
    const place =
      channel.position && ` at ${"xy"[across]} = ${fixed(channel.position[across], 0)} m`;
    const label = `${channel.direction}${place ?? ""}`;
    lines.set(label, [...(lines.get(label) ?? []), channel]);
  }
  return [...lines].map(([label, members], place) => ({
    label,
    members,
    look: SERIES[Math.min(place, SERIES.length - 1)],
  }));
}

/** From the side; or from above, where only one floor has sensors. */
export function modeShapes(structure, modes) {
  const floors = structure.channels.filter((channel) => channel.level > 0 && isSway(channel));
  const isOneFloor = structure.storeys.length > 1 && new Set(floors.map((c) => c.level)).size === 1;
  const view = isOneFloor ? fromAbove(floors) : fromTheSide(structure);
  if (!view || !modes.some(({ shape }) => Object.keys(shape).length > 1)) return null;
  const figure = (mode, place) => {
    const label = `${place + 1}: ${hertz(mode.frequency)}`;
    return h(
      "figure",
      h("figcaption", h("b", label), modeKind(mode)),
      chart({ label: `Shape of mode ${label}`, height: 120, ...view.draw(mode.shape) }),
    );
  };
  return [h("div.multiples.shapes", modes.map(figure)), legend(view.legend), hint(view.meaning)];
}

function fromTheSide(structure) {
  const sensors = sensorLines(structure);
  const draw = (shape) => ({
    x: numberAxis([-1, 1]),
    y: levelAxis(structure.storeys.length),
    lines: sensors.map(({ look, members }) => {
      const points = members
        .filter(({ name }) => name in shape)
        .map(({ name, level }) => [shape[name], level]);
      // Sensors that share a floor at unknown places form no line.
      const joined = new Set(points.map(([, level]) => level)).size === points.length;
      return { look, points, joined, marked: true };
    }),
  });
  return {
    draw,
    legend: sensors.map(({ look, label }) => [look, label]),
    meaning: "Each sensor's motion against its level. Lines that move apart show twist.",
  };
}

/** Null unless the sensors stand at two or more known places. */
function fromAbove(channels) {
  const placed = channels.filter(({ position }) => position);
  const posts = [...Map.groupBy(placed, ({ position }) => String(position)).values()];
  if (posts.length < 2) return null;
  const ranges = [0, 1].map((axis) => extent(placed.map(({ position }) => position[axis])));
  const reach = PLAN_MOTION * Math.max(...ranges.map(([low, high]) => high - low));
  const [x, y] = ranges.map(([low, high]) => numberAxis([low - reach, high + reach], { count: 2 }));
  const moved = (post, shape) =>
    ["x", "y"].map((direction, axis) => {
      const own = post.find((each) => each.direction === direction && each.name in shape);
      return post[0].position[axis] + (own ? reach * shape[own.name] : 0);
    });
  const draw = (shape) => ({
    x,
    y,
    lines: posts.flatMap((post) => [
      { look: "main", points: [post[0].position, moved(post, shape)] },
      { look: "earlier", points: [post[0].position], marked: true },
    ]),
  });
  return {
    draw,
    legend: [
      ["earlier", "Sensor"],
      ["main", "Its motion"],
    ],
    meaning: `Level ${placed[0].level} from above, in m. Lines that are not parallel show twist.`,
  };
}

export function spectrumFigure(spectrum, modes, caption) {
  const points = (spectrum?.frequencies ?? [])
    .map((frequency, row) => [frequency, spectrum.density[row]])
    .filter(([frequency, density]) => frequency > 0 && density > 0);
  if (points.length < 2) return null;
  const [least, greatest] = extent(points.map(([, density]) => density));
  return h(
    "figure",
    h("figcaption", caption),
    chart({
      label: `${caption}, with the modes marked`,
      x: logAxis(points[0][0], points.at(-1)[0]),
      y: logAxis(Math.max(least, greatest / DYNAMIC_RANGE), 3 * greatest),
      lines: [{ look: "measured", points }],
      marks: modes.map(({ frequency }, place) => ({ at: frequency, label: place + 1 })),
      titles: ["Frequency, Hz", "Spectral density"],
      height: 190,
    }),
  );
}
