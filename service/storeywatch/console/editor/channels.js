// The editor's table of sensors.

import { h } from "../dom.js";
import { dateTime, isMotion } from "../format.js";
import { button, card, hint, table } from "../ui/blocks.js";
import { checkbox, field, numberInput, select, selectInput, textInput } from "../ui/fields.js";
import { bind } from "../ui/mistakes.js";
import { inForce } from "./draft.js";

const HEADINGS = [
  "Channel name",
  "Level",
  "Direction",
  "Unit",
  "Scale",
  "Range",
  "At x, m",
  "At y, m",
  "Angle, °",
  "Relative",
  "",
];
const DIRECTIONS = [
  ["x", "x"],
  ["y", "y"],
  ["z", "z (up)"],
];
const MOTION_UNITS = "m/s2 cm/s2 mm/s2 gal g m/s cm/s mm/s m cm mm".split(" ");
const SLOW_UNITS = {
  temperature: ["degC"],
  tilt: ["rad", "mrad", "urad", "deg"],
  strain: ["strain", "microstrain"],
  crack: ["mm", "cm", "m"],
  humidity: ["%"],
  wind: ["m/s", "km/h", "cm/s", "mm/s"],
};
const spelt = (unit) => unit.replace("2", "²").replace("degC", "°C").replace("urad", "µrad");
/** Each with its label. A `quantity` is stated where the unit alone would mean motion. */
const UNITS = [
  ...MOTION_UNITS.map((unit) => [{ unit, quantity: undefined }, spelt(unit)]),
  ...Object.entries(SLOW_UNITS).flatMap(([quantity, units]) =>
    units.map((unit) =>
      MOTION_UNITS.includes(unit)
        ? [{ unit, quantity }, `${unit}, ${quantity}`]
        : [{ unit, quantity: undefined }, spelt(unit)],
    ),
  ),
];

/** Sets the channel's `unit` and `quantity`. */
function unitInput(channel, attributes, changed = () => {}) {
  const isOwn = (each) => each.unit === channel.unit && isMotion(each) === isMotion(channel);
  const choose = (chosen) => {
    Object.assign(channel, chosen);
    changed();
  };
  return bind(
    select(UNITS, UNITS.map(([each]) => each).find(isOwn), choose, attributes),
    channel,
    "unit",
  );
}

export function channelsCard(draft) {
  const usual = { direction: "x", unit: draft.channels.find(isMotion)?.unit ?? "m/s2" };
  const holder = h("div.grid-form.sensors");
  function change(channels) {
    draft.channels = channels;
    const rows = channels.map((channel, place) =>
      row(channel, place, () => change(channels.toSpliced(place, 1))),
    );
    holder.replaceChildren(rows.length ? table(HEADINGS, rows) : "");
  }
  function addOne() {
    change([...draft.channels, { ...usual, ...(!isMotion(usual) && { direction: undefined }) }]);
    holder.querySelector("tbody tr:last-child input").focus();
  }
  change(draft.channels);
  return card(
    "Sensors",
    null,
    hint(
      "Name each channel as the logger does. Level 0 is the ground, and level 1 the floor above storey 1.",
    ),
    h(
      "div.inline-fields",
      field("Direction", selectInput(usual, "direction", DIRECTIONS)),
      field("Unit", unitInput(usual)),
      button("Add one on every level", () =>
        change([...draft.channels, ...onEveryLevel(draft, usual)]),
      ),
      button("Add one", addOne),
    ),
    holder,
    hint(
      "Values times the scale are in the unit: use it for counts or volts, and −1 for a reversed sensor. Range is the sensor's full scale; for a slow channel, such as tilt, the values that raise no alert. Places are measured from a corner of the plan, and the angle anticlockwise from the direction. Relative means measured from the ground.",
    ),
  );
}

/** For the levels that have none in that direction yet. */
function onEveryLevel({ storeys, channels }, usual) {
  const suffix = usual.direction === "x" ? "" : `_${usual.direction}`;
  const isFree = (level) =>
    !channels.some((each) => each.level === level && each.direction === usual.direction);
  return Array.from({ length: storeys.length + 1 }, (_, level) => level)
    .filter(isFree)
    .map((level) => ({ name: (level ? `f${level}` : "ground") + suffix, level, ...usual }));
}

function row(channel, place, remove) {
  channel.position ??= [];
  const scaled = inForce(channel);
  const named = (column, attributes) => ({
    "aria-label": `Sensor ${place + 1}: ${HEADINGS[column]}`,
    ...attributes,
  });
  const bounds = h("div.bounds");
  function showBounds() {
    channel.limit = isMotion(channel) ? undefined : (channel.limit ?? []);
    const limit = (word, end) =>
      numberInput(channel.limit, end, {
        "aria-label": `Sensor ${place + 1}: ${word}`,
        placeholder: word,
      });
    bounds.replaceChildren(
      ...(channel.limit
        ? ["least", "greatest"].map(limit)
        : [numberInput(channel, "range", named(5, { placeholder: "optional" }))]),
    );
  }
  showBounds();
  return [
    textInput(
      channel,
      "name",
      named(0, { required: true, maxlength: 100, autocapitalize: "off", class: "name" }),
    ),
    numberInput(channel, "level", named(1, { inputmode: "numeric" })),
    selectInput(channel, "direction", [...DIRECTIONS, [undefined, "none"]], named(2)),
    unitInput(channel, named(3), showBounds),
    [
      numberInput(
        scaled,
        "scale",
        named(4, scaled === channel ? { placeholder: 1 } : { required: true }),
      ),
      scaled !== channel && h("small", `since ${dateTime(scaled.time)}`),
    ],
    bounds,
    numberInput(channel.position, 0, named(6, { placeholder: "optional" })),
    numberInput(channel.position, 1, named(7, { placeholder: "optional" })),
    numberInput(channel, "angle", named(8, { placeholder: 0 })),
    checkbox(channel, "relative", named(9)),
    button("Remove", remove),
  ];
}
