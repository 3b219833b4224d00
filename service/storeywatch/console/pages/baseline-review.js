// What commissioning learnt, for the engineer who decides whether to trust it.

import { h } from "../dom.js";
import { modeShapes, modeTable, spectrumFigure } from "../figures/modes.js";
import { faultList } from "../figures/sensors.js";
import { capitalised, NONE, nameStoreys, percent, sentence, significant } from "../format.js";
import { columns, hint, list, notice, table } from "../ui/blocks.js";

const SOURCES = {
  design: "the design masses and stiffnesses",
  measured_input: "the response to measured ground motion",
  output_only: "ambient vibration",
};

export const warningNotices = ({ warnings }) =>
  warnings.map((warning) => notice(h("strong", "Warning. "), sentence(warning)));

/** `dropButton(number)`, if given, offers to drop a mode. */
export function review(version, structure, dropButton) {
  const { directions, sensor_faults, predicted, notes, spectrum } = version.summary;
  const { modes, smallest_losses, next_sensor } = version.summary;
  const modelled = Object.entries(directions);
  return [
    warningNotices(version),
    !modelled.length &&
      notice(
        h("strong", "It cannot name a storey. "),
        modes.length
          ? "It can tell whether the building as a whole has changed."
          : "The notes below say why.",
      ),
    sensor_faults.length > 0 &&
      notice(h("strong", "Faulty sensors were left out. "), "Mend them, then commission again."),
    faultList(sensor_faults),
    modes.length > 0 && [
      h("h3", "Modes"),
      hint(
        "A mode of the building is a broad peak with 0.5 to 10% damping and a shape that bends smoothly. ",
        "A sharp peak with almost no damping is machinery, and one that moves a single floor is local.",
      ),
      spectrumFigure(spectrum, modes, "Spectrum of all channels"),
      modeTable(modes, dropButton),
      modeShapes(structure, modes),
    ],
    modelled.length > 0 &&
      columns(
        modelled.map(([direction, found]) =>
          directionReview(direction, found, smallest_losses, !modes.length),
        ),
      ),
    next_sensor &&
      h("p", h("strong", "The sensor that would help most: "), nextSensor(next_sensor)),
    hint(predicted.length ? `It predicts ${predicted.join(", ")}.` : "It predicts no channel."),
    list(notes.map(sentence)),
  ];
}

function nextSensor({ level, direction, position, detail }) {
  const place = position
    ? `, at x = ${significant(position[0])} m and y = ${significant(position[1])} m`
    : "";
  return `level ${level} in ${direction}${place}. ${sentence(detail)}`;
}

function directionReview(direction, found, losses, withModes) {
  const modes = found.frequencies.map((frequency, mode) => [
    `Mode ${mode + 1}`,
    `${frequency.toPrecision(3)} Hz`,
    percent(found.damping[mode]),
  ]);
  const smallest = (run) => {
    const own = losses.filter((each) => each.direction === direction && run.includes(each.storey));
    return own.map(({ loss }) => (loss === null ? "none" : percent(loss, 0))).join(", ") || NONE;
  };
  const runs = found.resolvable.map((run, place) => [
    capitalised(nameStoreys(run)),
    `±${percent(found.index_error[place])}`,
    smallest(run),
  ]);
  return h(
    "div.pile.narrow-tables",
    h("h3", `Storeys in ${direction}`),
    hint(
      `Learnt from ${SOURCES[found.source] ?? found.source}. `,
      found.explained !== null &&
        `The model explains ${percent(found.explained)} of the healthy response. `,
      found.temperature_slope !== null &&
        `One °C of warming adds ${percent(found.temperature_slope, 2)} to the index, which is taken out.`,
    ),
    withModes && table(["Mode", "Frequency", "Damping"], modes),
    table(["Told apart", "Error of the index", "Smallest loss that would show"], runs),
  );
}
