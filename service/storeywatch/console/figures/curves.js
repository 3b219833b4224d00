// Each storey's restoring force against its drift, beside the healthy one.

import { h } from "../dom.js";
import { dateTime, duration, indexLabel } from "../format.js";
import { card, hint } from "../ui/blocks.js";
import { badge, storeyRows } from "../ui/condition.js";
import { chart, legend } from "./chart.js";
import { extent, numberAxis } from "./scale.js";

const TITLE = "Restoring force";

export const hasCurves = (assessment) =>
  Boolean(assessment) && storeyRows(assessment).some((row) => row.curve);

export function curvesCard(structure, assessment) {
  const weighed = "mass" in structure.storeys[0];
  return card(
    TITLE,
    null,
    h(
      "div.multiples",
      storeyRows(assessment)
        .filter((row) => row.curve)
        .map((row) => figure(row, weighed)),
    ),
    legend([
      ["main", "As the storey's network has it"],
      ["healthy", "Healthy"],
    ]),
    hint(
      `Force in ${weighed ? "kN" : "shares of the greatest healthy force"} against drift in mm, `,
      `over the ${duration(assessment.end - assessment.start)} to ${dateTime(assessment.end)}. A flatter line is a softer storey, and a kink a crack that opens and closes.`,
    ),
  );
}

function figure({ storeys, direction, finding, curve }, weighed) {
  const damaged = finding === "changed";
  const unit = weighed ? 1000 : extent(curve.healthy_force.map(Math.abs))[1] || 1;
  const pointsOf = (forces) =>
    forces.map((force, place) => [1000 * curve.drift[place], force / unit]);
  const lines = [
    { look: damaged ? "main damaged" : "main", points: pointsOf(curve.force) },
    { look: "healthy", points: pointsOf(curve.healthy_force) },
  ];
  const axis = (column) =>
    numberAxis(
      lines.flatMap(({ points }) => points.map((point) => point[column])),
      { count: 2 },
    );
  const label = indexLabel({ storeys, direction });
  return h(
    "figure",
    h("figcaption", label, damaged && badge("inspect", "Changed")),
    chart({ label: `${label}: force against drift`, x: axis(0), y: axis(1), lines, height: 110 }),
  );
}
