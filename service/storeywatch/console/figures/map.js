// Where the buildings stand, from their coordinates alone. It needs no network.

import { h } from "../dom.js";
import { fixed, nameOf } from "../format.js";
import { extent, roundStep } from "./scale.js";

const KM_PER_DEGREE = 111.2;
/** km across, so that one building or one street still has a scale. */
const LEAST_SIZE = 0.5;
/** Beyond this many, numbers would hide the marks. */
const MOST_NUMBERED = 30;
/** The width and height of a numbered mark, in percent of a phone's map. */
const MARK = [14, 8];

/** Each of `sites` has `location`, `look`, `label` and `link`; they are numbered in order. */
export function map(sites) {
  const placed = sites
    .map((site, place) => ({ ...site, ...site.location, number: place + 1 }))
    .filter(({ latitude }) => Number.isFinite(latitude));
  if (!placed.length) return null;
  const middle = (values) => extent(values).reduce((low, high) => (low + high) / 2);
  // Longitudes are counted from the first building's, so that a fleet may straddle 180°.
  const turn = ({ longitude }) => ((longitude - placed[0].longitude + 540) % 360) - 180;
  const centre = {
    north: middle(placed.map((site) => site.latitude)),
    east: middle(placed.map(turn)),
  };
  const squeeze = Math.cos((centre.north * Math.PI) / 180);
  const offsets = placed.map((site) => [
    KM_PER_DEGREE * squeeze * (turn(site) - centre.east),
    KM_PER_DEGREE * (site.latitude - centre.north),
  ]);
  const size = Math.max(LEAST_SIZE, 2.5 * extent(offsets.flat().map(Math.abs))[1]);
  const places = offsets.map((offset) => offset.map((km) => 50 + (100 * km) / size));
  const spots = spreadOut(places);
  const leaders = places.map(
    (place, at) => `M${place[0]} ${-place[1]}L${spots[at][0]} ${-spots[at][1]}`,
  );
  const mark = (site, place) => {
    const [left, bottom] = spots[place].map((share) => `${share}%`);
    const label = `${site.number}. ${nameOf(site)}: ${site.label}`;
    return h(
      "a.badge",
      { href: site.link, class: site.look, style: { left, bottom }, tabindex: -1 },
      h(
        "span",
        { role: "img", "aria-label": label, title: label },
        place < MOST_NUMBERED ? site.number : "",
      ),
    );
  };
  const bar = roundStep(size / 8);
  const longitude = ((placed[0].longitude + centre.east + 540) % 360) - 180;
  const degrees = (value, sides) => `${fixed(Math.abs(value), 3)}° ${sides[Number(value < 0)]}`;
  const missing = sites.length - placed.length;
  return h(
    "figure",
    h(
      "div.map",
      h(
        "svg",
        { viewBox: "0 -100 100 100", "aria-hidden": "true" },
        h("path", { d: leaders.join("") }),
      ),
      placed.map(mark).reverse(), // the most urgent lie on top
      h("span.north", "↑ North"),
      h(
        "span.scale",
        { style: { width: `${(100 * bar) / size}%` } },
        bar < 1 ? `${Math.round(1000 * bar)} m` : `${bar} km`,
      ),
    ),
    h(
      "figcaption",
      `Centred on ${degrees(centre.north, "NS")}, ${degrees(longitude, "EW")}.`,
      missing > 0 && ` Not shown, for want of a location: ${missing}.`,
    ),
  );
}

/** Moves each numbered mark to the nearest spot where it covers no other. Places are in percent. */
function spreadOut(places) {
  const steps = Array.from({ length: 11 }, (_, step) => step - 5);
  const shifts = steps
    .flatMap((across) => steps.map((up) => [across * MARK[0], up * MARK[1]]))
    .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));
  const taken = [];
  /** @type {(spot: number[]) => boolean} */
  const isFree = ([x, y]) =>
    Math.max(Math.abs(x - 48), Math.abs(y - 50)) <= 44 &&
    taken.every(([a, b]) => Math.abs(x - a) > MARK[0] - 0.1 || Math.abs(y - b) > MARK[1] - 0.1);
  for (const [x, y] of places.slice(0, MOST_NUMBERED))
    taken.push(shifts.map(([across, up]) => [x + across, y + up]).find(isFree) ?? [x, y]);
  return [...taken, ...places.slice(MOST_NUMBERED)];
}
