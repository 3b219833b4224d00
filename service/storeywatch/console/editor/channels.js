// The editor's table of sensors.

import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { button, card, hint, table } from "../ui/blocks.js";
import { checkbox, field, numberInput, selectInput, textInput } from "../ui/fields.js";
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
const UNITS = [
  "m/s2",
  "cm/s2",
  "mm/s2",
  "gal",
  "g",
  "m/s",
  "cm/s",
  "mm/s",
  "m",
  "cm",
  "mm",
  "degC",
].map((unit) => [unit, unit.replace("2", "²").replace("deg", "°")]);

export function channelsCard(draft) {
  const usual = { direction: "x", unit: draft.channels[0]?.unit ?? "m/s2" };
  const holder = h("div.grid-form");
  function change(channels) {
    draft.channels = channels;
    const rows = channels.map((channel, place) =>
      row(channel, place, () => change(channels.toSpliced(place, 1))),
    );
    holder.replaceChildren(rows.length ? table(HEADINGS, rows) : "");
  }
  function addOne() {
    change([
      ...draft.channels,
      { ...usual, ...(usual.unit === "degC" && { direction: undefined }) },
    ]);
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
      field("Unit", selectInput(usual, "unit", UNITS)),
      button("Add one on every level", () =>
        change([...draft.channels, ...onEveryLevel(draft, usual)]),
      ),
      button("Add one", addOne),
    ),
    holder,
    hint(
      "Values times the scale are in the unit: use it for counts or volts, and −1 for a reversed sensor. Range is the sensor's full scale. Places are measured from a corner of the plan, and the angle anticlockwise from the direction. Relative means measured from the ground.",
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
  return [
    textInput(channel, "name", named(0, { required: true, maxlength: 100, autocapitalize: "off" })),
    numberInput(channel, "level", named(1, { inputmode: "numeric" })),
    selectInput(channel, "direction", [...DIRECTIONS, [undefined, "none"]], named(2)),
    selectInput(channel, "unit", UNITS, named(3)),
    [
      numberInput(
        scaled,
        "scale",
        named(4, scaled === channel ? { placeholder: 1 } : { required: true }),
      ),
      scaled !== channel && h("small", `since ${dateTime(scaled.time)}`),
    ],
    numberInput(channel, "range", named(5, { placeholder: "optional" })),
    numberInput(channel.position, 0, named(6, { placeholder: "optional" })),
    numberInput(channel.position, 1, named(7, { placeholder: "optional" })),
    numberInput(channel, "angle", named(8, { placeholder: 0 })),
    checkbox(channel, "relative", named(9)),
    button("Remove", remove),
  ];
}
