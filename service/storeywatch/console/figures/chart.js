// A line chart that fills any width: lines in a stretched SVG, and labels placed in percent.

import { h } from "../dom.js";

/** Lines with fewer points show each of them, so that a lone result is not lost. */
const MARKED_POINTS = 60;

const readout = document.querySelector("#readout");
const hideReadout = () => (readout.hidden = true);
addEventListener("hashchange", hideReadout);
addEventListener("scroll", hideReadout);

/**
 * `x` and `y` are axes from scale.js. Each of `lines` is `{look, points}`, where a point is
 * `[x, y]`, `[x, y, low, high]` to shade a range, or null to break the line. `blanks` are spans of
 * x with no result, and `describe(x)` gives the lines of text shown under the pointer.
 */
export function chart({ label, x, y, lines, height, blanks = [], describe, unlabelledX = false }) {
  const place = (along, up) =>
    `${(10 * x.at(along)).toFixed(1)} ${(1000 - 10 * y.at(up)).toFixed(1)}`;
  const grid = [
    ...y.ticks.map((tick) => `M${place(x.low, tick)}H1000`),
    ...x.ticks.map((tick) => `M${place(tick, y.low)}V0`),
  ];
  const blank = ([from, to]) =>
    h("i.blank", { style: { left: `${x.at(from)}%`, right: `${100 - x.at(to)}%` } });
  const pointer = describe && {
    onpointermove: (event) => showReadout(event, x, describe),
    onpointerleave: hideReadout,
  };
  return h(
    "div.chart",
    { role: "img", "aria-label": label },
    h(
      "div.y-labels",
      y.ticks.map((tick) => h("span", { style: { bottom: `${y.at(tick)}%` } }, y.label(tick))),
    ),
    h(
      "div.plot",
      { style: { height: `${height}px` }, ...pointer },
      h("div", blanks.map(blank)),
      h(
        "svg",
        { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" },
        h("path.grid", { d: grid.join("") }),
        lines.map((line) => paths(line, place)),
      ),
    ),
    !unlabelledX && h("div.x-labels", axisLabels(x)),
  );
}

/** Labels at the very ends would stick out of the figure. */
export const axisLabels = (x) =>
  x.ticks
    .filter((tick) => x.at(tick) > 2 && x.at(tick) < 95)
    .map((tick) => h("span", { style: { left: `${x.at(tick)}%` } }, x.label(tick)));

function paths({ look, points, marked = false }, place) {
  const pieces = [[]];
  for (const point of points) point ? pieces.at(-1).push(point) : pieces.push([]);
  const drawn = pieces.filter((piece) => piece.length);
  const along = (piece, column) => piece.map((point) => place(point[0], point[column])).join("L");
  const ranged = drawn.filter((piece) => piece[0].length > 2);
  const dots = drawn
    .filter((piece) => piece.length === 1 || (marked && points.length < MARKED_POINTS))
    .flat();
  return [
    h("path.range", {
      class: look,
      d: ranged.map((piece) => `M${along(piece, 2)}L${along(piece.toReversed(), 3)}Z`).join(""),
    }),
    h("path.line", { class: look, d: drawn.map((piece) => `M${along(piece, 1)}`).join("") }),
    h("path.dots", { class: look, d: dots.map((point) => `M${place(...point)}h0`).join("") }),
  ];
}

function showReadout(event, x, describe) {
  const box = event.currentTarget.getBoundingClientRect();
  const lines = describe(x.low + ((event.clientX - box.left) / box.width) * (x.high - x.low));
  readout.replaceChildren(...lines.map((line) => h("div", line)));
  readout.hidden = false;
  const left = Math.min(event.clientX + 12, document.body.clientWidth - readout.offsetWidth - 8);
  readout.style.translate = `${left}px ${event.clientY - readout.offsetHeight - 12}px`;
}

/** `entries` pair a look with its meaning. */
export const legend = (entries) =>
  h(
    "p.legend",
    entries.filter(Boolean).map(([look, meaning]) => h("span", h("i", { class: look }), meaning)),
  );
