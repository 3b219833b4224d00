// The structure as the form holds it: what is sent of it, and what is asked about before that.

import { now } from "../api.js";
import { counted, dateTime, percent, significant } from "../format.js";

/** m. A storey outside these is more often a slip of the unit than real. */
const [LOWEST, HIGHEST] = [1.8, 20];
/** m. Few buildings are longer. */
const LONGEST = 400;
/** kg. A floor lighter than this was probably typed in tonnes. */
const LIGHTEST = 2000;
/** Drift limits lie between these, unless a ratio and a percentage have been confused. */
const [STRICTEST, LOOSEST] = [5e-4, 0.1];
/** s. Work on a sensor is planned at most this far ahead. */
const FURTHEST_AHEAD = 7 * 86_400;

/** The form makes these to write into, and they are left out if nothing was typed. */
const GROUPS = new Set(["plan", "position", "location", "isolator", "stiffness", "limit"]);

export const asSent = (draft) =>
  JSON.parse(
    JSON.stringify(draft, (key, value) =>
      GROUPS.has(key) && Object.values(value ?? {}).every((each) => (each ?? null) === null)
        ? undefined
        : value,
    ),
  );

/** The channel, or that one of its dated changes, whose `scale` holds now. */
export const inForce = (channel) =>
  (channel.changes ?? []).filter(({ time }) => time <= now()).sort((a, b) => b.time - a.time)[0] ??
  channel;

/** A file that knows nothing of the recorded sensor changes must not erase them. */
export function withRecordedChanges(filled, stored) {
  for (const channel of filled.channels) {
    const recorded = stored?.channels.find(({ name }) => name === channel.name)?.changes ?? [];
    const own = new Set(channel.changes.map(({ time }) => time));
    channel.changes.push(...structuredClone(recorded.filter(({ time }) => !own.has(time))));
  }
  return filled;
}

export const doubtfulDate = (time) =>
  time > now() + FURTHEST_AHEAD &&
  `The change is dated ${dateTime(time)}, and does nothing until then.`;

/** What is allowed but probably a slip, in sentences. */
export function doubts({ storeys, channels, drift_limit, plan = [] }) {
  const firstOf = (isOdd, say) => {
    const place = storeys.findIndex(isOdd);
    const others = storeys.filter(isOdd).length - 1;
    return (
      place >= 0 &&
      `Storey ${place + 1} ${say(storeys[place])}${others ? ` Check ${counted(others, "other storey")} too.` : ""}`
    );
  };
  const isOddLimit = (limit) => limit < STRICTEST || limit > LOOSEST;
  const oddLimit = (limit) =>
    `has a drift limit of ${percent(limit, 3)}. Usual ones are 0.2 to 2%.`;
  return [
    firstOf(
      ({ height, isolator }) => height > HIGHEST || (height < LOWEST && !isolator),
      ({ height }) => `is ${significant(height, 6)} m high. Heights are in metres.`,
    ),
    firstOf(
      ({ mass }) => mass < LIGHTEST,
      ({ mass }) =>
        `has a floor of ${significant(mass, 6)} kg. Masses are in kilograms, not tonnes.`,
    ),
    firstOf(
      ({ isolator }) => isolator?.travel > HIGHEST / 10,
      ({ isolator }) =>
        `has isolators that travel ${significant(isolator.travel)} m. Travel is in metres.`,
    ),
    firstOf(
      (storey) => isOddLimit(storey.drift_limit),
      (storey) => oddLimit(storey.drift_limit),
    ),
    Math.max(...plan) > LONGEST && `The plan is ${plan.join(" by ")} m. Lengths are in metres.`,
    isOddLimit(drift_limit) && `The building ${oddLimit(drift_limit)}`,
    ...channels.flatMap(({ name, changes = [] }) =>
      changes.map(({ time }) => doubtfulDate(time) && `${name}: ${doubtfulDate(time)}`),
    ),
  ].filter(Boolean);
}

/** The recorded changes that saving would lose, with their channel, in sentences. */
export const lostChanges = (structure, stored) =>
  stored.channels
    .filter(({ name, changes }) => {
      const kept = structure.channels.find((channel) => channel.name === name)?.changes ?? [];
      return changes.length > kept.length;
    })
    .map(({ name }) => `The sensor changes recorded for ${name} will be lost.`);
