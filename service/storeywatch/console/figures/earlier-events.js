// One event against a building's earlier ones. Harder shaking softens a sound building too, so
// each figure is drawn against the ground's peak.

import { h } from "../dom.js";
import { counted, GRAVITY } from "../format.js";
import { card, hint } from "../ui/blocks.js";
import { chart, legend } from "./chart.js";
import { extent, logAxis, numberAxis } from "./scale.js";

/** `digests` are newest first. Null unless the event and an earlier one have figures to compare. */
export function earlierEventsCard(digests, event, label = "This event") {
  const earlier = digests.filter((each) => each.start < event.start);
  const figure = (title, measure, around) => {
    const pointsOf = (events) =>
      events
        .filter((each) => !each.peak_ground_at_least)
        .map((each) => [each.peak_ground_acceleration / GRAVITY, measure(each)])
        .filter(([peak, value]) => peak > 0 && value > 0);
    const [before, own] = [pointsOf(earlier), pointsOf([event])];
    if (!before.length || !own.length) return null;
    const [x, y] = [0, 1].map((column) =>
      extent([...before, ...own].map((point) => point[column])),
    );
    return h(
      "figure",
      chart({
        label: `${title} against peak ground acceleration`,
        x: logAxis(x[0] / 2, 2 * x[1]),
        y: numberAxis(around(y)),
        lines: [
          { look: "earlier", points: before, joined: false, marked: true },
          { look: "newest", points: own, joined: false, marked: true },
        ],
        titles: ["Peak ground acceleration, g", title],
        height: 150,
      }),
    );
  };
  const figures = [
    ...["x", "y"].map((direction) =>
      figure(
        `First mode in ${direction}, Hz`,
        (each) => each.frequencies[direction],
        ([low, high]) => [0.95 * low, 1.05 * high],
      ),
    ),
    figure(
      "Peak drift, %",
      ({ drift }) => drift && !drift.at_least && 100 * drift.ratio,
      ([, high]) => [0, high],
    ),
  ].filter(Boolean);
  return (
    figures.length > 0 &&
    card(
      "Against earlier events",
      null,
      h("div.pair", figures),
      legend([
        ["newest", label],
        ["earlier", counted(earlier.length, "earlier event")],
      ]),
      hint("Frequencies fall a little as the shaking grows. Lower bounds are left out."),
    )
  );
}
