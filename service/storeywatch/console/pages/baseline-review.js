// What commissioning learnt, for the engineer who decides whether to trust it.

import { h } from "../dom.js";
import { faultList } from "../figures/sensors.js";
import { capitalised, nameStoreys, percent, sentence } from "../format.js";
import { columns, hint, list, notice, table } from "../ui/blocks.js";

const SOURCES = {
  design: "the design masses and stiffnesses",
  measured_input: "the response to measured ground motion",
  output_only: "ambient vibration",
};

export function review({ summary }) {
  const directions = Object.entries(summary.directions);
  return [
    !directions.length &&
      notice(h("strong", "It cannot assess any storey. "), "The notes below say why."),
    summary.sensor_faults.length > 0 &&
      notice(h("strong", "Faulty sensors were left out. "), "Mend them, then commission again."),
    faultList(summary.sensor_faults),
    directions.map(([direction, found]) => directionReview(direction, found)),
    hint(
      summary.predicted.length
        ? `It predicts ${summary.predicted.join(", ")}.`
        : "It predicts no channel.",
    ),
    list(summary.notes.map(sentence)),
  ];
}

function directionReview(direction, found) {
  const modes = found.frequencies.map((frequency, mode) => [
    `Mode ${mode + 1}`,
    `${frequency.toPrecision(3)} Hz`,
    percent(found.damping[mode]),
  ]);
  const runs = found.resolvable.map((run, place) => [
    capitalised(nameStoreys(run)),
    `±${percent(found.index_error[place])}`,
  ]);
  return [
    h("h3", `Direction ${direction}`),
    hint(
      `Learnt from ${SOURCES[found.source] ?? found.source}. `,
      found.explained !== null &&
        `The model explains ${percent(found.explained)} of the healthy response. `,
      found.temperature_slope !== null &&
        `One °C of warming adds ${percent(found.temperature_slope, 2)} to the index, which is taken out.`,
    ),
    h(
      "div.narrow-tables",
      columns(
        table(["Mode", "Frequency", "Damping"], modes),
        table(["Told apart", "Error of the index"], runs),
      ),
    ),
  ];
}
