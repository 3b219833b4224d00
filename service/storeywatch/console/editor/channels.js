// The editor's table of sensors.

import { h } from "../dom.js";
import { button, card, hint, table } from "../ui/blocks.js";
import { checkbox, field, numberInput, selectInput, textInput } from "../ui/fields.js";

const HEADINGS = ["Channel name", "Level", "Direction", "Unit", "Scale", "Range", "Relative", ""];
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
      "Values times the scale are in the unit: use it for counts or volts, and −1 for a reversed sensor. Range is the sensor's full scale. Relative means measured from the ground.",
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
  const named = (column, attributes) => ({
    "aria-label": `Sensor ${place + 1}: ${HEADINGS[column]}`,
    ...attributes,
  });
  return [
    textInput(channel, "name", named(0, { required: true, maxlength: 100, autocapitalize: "off" })),
    numberInput(channel, "level", named(1, { inputmode: "numeric" })),
    selectInput(channel, "direction", [...DIRECTIONS, [undefined, "none"]], named(2)),
    selectInput(channel, "unit", UNITS, named(3)),
    numberInput(channel, "scale", named(4, { placeholder: 1 })),
    numberInput(channel, "range", named(5, { placeholder: "optional" })),
    checkbox(channel, "relative", named(6)),
    button("Remove", remove),
  ];
}
