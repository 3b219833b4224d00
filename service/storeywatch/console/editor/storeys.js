// The editor's table of storeys.

import { h } from "../dom.js";
import { button, card, hint, table } from "../ui/blocks.js";
import { field, numberInput } from "../ui/fields.js";

const MOST_STOREYS = 200;
const HEADINGS = [
  "Storey",
  "Height, m",
  "Floor mass, kg",
  "Stiffness x, N/m",
  "Stiffness y, N/m",
  "Drift limit, %",
  "Isolator travel, m",
];

/** An isolation layer is one storey, so its copies are ordinary ones. */
const likeOf = (storey) => ({ ...structuredClone(storey), isolator: {} });

export function storeysCard(draft) {
  // Storeys beyond the count are kept, because typing 12 passes through 1.
  const known = [...draft.storeys];
  const holder = h("div.grid-form");
  const draw = () => holder.replaceChildren(table(HEADINGS, draft.storeys.map(row)));
  function resize({ target }) {
    if (!target.validity.valid) return;
    while (known.length < target.valueAsNumber) known.push(likeOf(known.at(-1)));
    draft.storeys = known.slice(0, target.valueAsNumber);
    draw();
  }
  function copyFirst() {
    for (let place = 1; place < known.length; place++) known[place] = likeOf(known[0]);
    draft.storeys = known.slice(0, draft.storeys.length);
    draw();
  }
  draw();
  const count = h("input", {
    type: "number",
    min: 1,
    max: MOST_STOREYS,
    required: true,
    value: known.length,
    oninput: resize,
  });
  return card(
    "Storeys",
    null,
    hint(
      "Storey 1 stands on the ground. Only heights are needed: commissioning learns the rest. Give masses if floors differ in weight.",
    ),
    h(
      "div.inline-fields",
      field("Number of storeys", count),
      button("Copy storey 1 to all", copyFirst),
    ),
    holder,
  );
}

function row(storey, place) {
  storey.stiffness ??= {};
  storey.isolator ??= {};
  const input = (column, object, key, options) =>
    numberInput(object, key, {
      "aria-label": `Storey ${place + 1}: ${HEADINGS[column]}`,
      ...options,
    });
  return [
    h("strong", `Storey ${place + 1}`),
    input(1, storey, "height", { required: true }),
    input(2, storey, "mass", { placeholder: "optional" }),
    input(3, storey.stiffness, "x", { placeholder: "optional" }),
    input(4, storey.stiffness, "y", { placeholder: "optional" }),
    input(5, storey, "drift_limit", { placeholder: "optional", percent: true }),
    input(6, storey.isolator, "travel", { placeholder: "none" }),
  ];
}
