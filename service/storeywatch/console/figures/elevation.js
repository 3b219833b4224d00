// The building from the side, with each storey's damage index and its interval.

import { h } from "../dom.js";
import {
  capitalised,
  dateTime,
  fixed,
  isMotion,
  nameStoreys,
  percent,
  runLabel,
  runsOf,
  sentence,
  sideOf,
} from "../format.js";
import { columns, hint, list, notice } from "../ui/blocks.js";
import { CONDITIONS, isQuiet, losses, storeyRows } from "../ui/condition.js";
import { axisLabels, legend } from "./chart.js";
import { ESTIMATORS, explanationList } from "./explanations.js";
import { numberAxis } from "./scale.js";

/** px. A tall building's storeys shrink to share the first, and a low one's grow to the second. */
const BUILDING_HEIGHT = 340;
const STOREY_HEIGHT = 64;
const METHODS = {
  measured_input: "the response to the measured ground motion",
  output_only: "ambient vibration",
  mixed: "ground motion and ambient vibration",
};

const LOOKS = {
  changed: "damaged",
  no_change_seen: "unchanged",
  partly_checked: "partly_checked",
  cannot_tell: "uncertain",
};
/** Beyond this many storeys, each gets one line. */
const MOST_ROOMY = 12;

const storeyNumbers = (count) => Array.from({ length: count }, (_, place) => place + 1);

const directionsOf = (structure) => ["x", "y"].filter((each) => sensorsIn(structure, each).length);
const sensorsIn = ({ channels }, direction) =>
  channels.filter((channel) => isMotion(channel) && channel.direction === direction);

/**
 * An assessment, with one drawing for each horizontal direction that has sensors.
 * @param {{old?: boolean, faulty?: string[]}} options
 */
export function assessmentView(structure, assessment, options = {}) {
  const { old = false, faulty = [] } = options;
  const reach = storeyRows(assessment).flatMap((index) => [index.low, index.high]);
  const limits = [-0.05, 3 * structure.monitor.threshold, ...reach].map((share) =>
    Math.min(Math.max(share, -0.5), 1),
  );
  const axis = numberAxis(
    limits.map((share) => 100 * share),
    { suffix: "%" },
  );
  const broken = new Set([...faulty, ...assessment.sensor_faults.map((fault) => fault.channel)]);
  const assessed = assessment.status === "assessed";
  return h(
    "div.elevations",
    { class: old && "old" },
    verdictNotice(assessment),
    columns(
      directionsOf(structure).map((direction) =>
        elevation(structure, assessment, direction, axis, broken),
      ),
    ),
    legend([
      assessed && ["interval", "Index and 95% interval"],
      assessed && ["threshold", "Threshold"],
      ["sensor", "Sensor"],
      broken.size > 0 && ["sensor faulty", "Faulty or silent"],
    ]),
    list(assessment.indices.filter((run) => run.damaged && run.storeys.length > 1).map(runText)),
    assessed && provenance(assessment),
    list(assessment.notes.map(sentence)),
    explanationList(assessment),
  );
}

/** For storeys that drifted too far, beside indices that may show nothing. */
export const driftNotice = (storeys) =>
  storeys.length > 0 &&
  notice(
    h("strong", `A low index does not clear ${nameStoreys(storeys)}. `),
    "It drifted too far, and a storey can yield and regain its stiffness.",
  );

const runText = ({ storeys, direction, index, low, high }) =>
  `${capitalised(nameStoreys(storeys))}, between two sensors, lost ${percent(index)} as a whole in ${direction} (${percent(low)} to ${percent(high)}).`;

/** What the drawings alone would not say. */
function verdictNotice(assessment) {
  const { verdict, reason } = assessment;
  if (verdict === "changed")
    return (
      !losses(assessment).length &&
      notice(h("strong", "Changed, with no storey named. "), reason && sentence(reason))
    );
  const words = reason && [h("strong", `${CONDITIONS[verdict]}. `), sentence(reason)];
  return words && (isQuiet(verdict) ? h("p", words) : notice(words));
}

function elevation(structure, assessment, direction, axis, broken) {
  const indices = storeyRows(assessment).filter((index) => index.direction === direction);
  const covered = new Set(indices.flatMap((index) => index.storeys));
  const unknown = runsOf(
    storeyNumbers(structure.storeys.length).filter((number) => !covered.has(number)),
  );
  const runs = [...indices, ...unknown.map((storeys) => ({ storeys }))].sort(
    (a, b) => b.storeys[0] - a.storeys[0],
  );
  const common = assessment.common[direction] ?? 0;
  const threshold = common + structure.monitor.threshold * (1 - common);
  const sensors = sensorsIn(structure, direction);
  const height = Math.min(STOREY_HEIGHT, BUILDING_HEIGHT / structure.storeys.length);
  const row = (run) =>
    h(
      "li.run",
      {
        class: LOOKS[run.finding] ?? "unknown",
        style: { "--storeys": run.storeys.length, "--height": `${height}px` },
      },
      block(run.storeys, sensors, broken),
      "index" in run
        ? reading(run, axis, threshold)
        : h("div.no-reading", h("span", "Cannot tell")),
    );
  return h(
    "figure.elevation",
    { class: runs.length > MOST_ROOMY && "tall" },
    h("figcaption", h("span", "Storey"), h("span", `Stiffness lost in ${direction}`)),
    h("ol", runs.map(row)),
    h("div.foot", h("div.soil"), indices.length > 0 && h("div.x-labels", axisLabels(axis))),
  );
}

/** A run of storeys, with the sensors on its floors. */
function block(storeys, sensors, broken) {
  const base = storeys[0] - 1;
  const mark = (level) => {
    const names = sensors
      .filter((channel) => channel.level === level)
      .map((channel) => channel.name);
    const style = { bottom: `${(100 * (level - base)) / storeys.length}%` };
    const look = names.some((name) => broken.has(name)) && "faulty";
    return names.length > 0 && h("i.sensor", { class: look, style, title: names.join(", ") });
  };
  const label = h(
    "b",
    { role: "img", "aria-label": capitalised(nameStoreys(storeys)) },
    runLabel(storeys),
  );
  return h("div.block", label, (base === 0 ? [0, ...storeys] : storeys).map(mark));
}

function reading(run, axis, threshold) {
  const at = (share) => Math.min(Math.max(axis.at(100 * share), 0), 100);
  const word = run.finding !== "no_change_seen" && (CONDITIONS[run.finding] ?? "Changed");
  return [
    h(
      "div.track",
      h("i.zero", { style: { left: `${at(0)}%` } }),
      h("i.limit", { style: { left: `${at(threshold)}%` } }),
      h("i.bar", {
        style: {
          left: `${at(Math.min(run.index, 0))}%`,
          right: `${100 - at(Math.max(run.index, 0))}%`,
        },
      }),
      h("i.whisker", { style: { left: `${at(run.low)}%`, right: `${100 - at(run.high)}%` } }),
      h("i.point", { style: { left: `${at(run.index)}%` } }),
    ),
    h(
      "div.value",
      word && h("em", word),
      h("b", percent(run.index)),
      h("small", `${fixed(100 * run.low, 1)} to ${fixed(100 * run.high, 1)}`),
      run.finding === "changed" && run.side && h("small", sideOf(run)?.replace("on the ", "")),
    ),
  ];
}

function provenance({ method, estimator, start, end, common }) {
  const shared = Object.entries(common).map(
    ([direction, share]) => `${percent(share)} in ${direction}`,
  );
  return hint(
    `From ${METHODS[method] ?? method}, over the ${Math.round(end - start)} s to ${dateTime(end)}`,
    estimator ? `, by ${ESTIMATORS[estimator] ?? estimator}. ` : ". ",
    shared.length > 0 && `Shared by all storeys, as weather can be: ${shared.join(", ")}.`,
  );
}

/** A thumbnail of one of the fleet. Only a current result may draw a storey as unchanged. */
export function silhouette(status, isCurrent) {
  const rows = storeyRows(status.damage);
  const accused = [...losses(status.damage), ...status.alerts];
  const damaged = new Set(accused.flatMap((each) => each.storeys));
  const look = (number) => {
    if (damaged.has(number)) return "damaged";
    const found = rows.filter((row) => row.storeys.includes(number)).map((row) => row.finding);
    if (!isCurrent || !found.length || !found.every(isQuiet)) return "unknown";
    return found.includes("partly_checked") ? "partly_checked" : "unchanged";
  };
  const storeys = storeyNumbers(status.storeys).map((number) => h("i", { class: look(number) }));
  return h(
    "div.silhouette",
    { "aria-hidden": "true", class: storeys.length > 12 && "tall" },
    storeys,
  );
}
