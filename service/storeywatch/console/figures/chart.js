// A small chart that fills any width: lines in a stretched SVG, and labels placed in percent.
// time-chart.js adds zooming and a readout to it.

import { h } from "../dom.js";

/**
 * `x` and `y` are axes from scale.js. Each of `lines` is `{look, points, joined, marked, band}`,
 * where a point is `[x, y]`, and `band` is the outline of a shaded range. Each of `marks` is
 * `{at, label}`: an upright line. `blanks` are spans of x to shade. `titles` name x and y.
 * @param {{label: string, x: any, y: any, lines: any[], height: number, marks?: any[],
 *   blanks?: number[][], titles?: string[]}} options
 */
export function chart({ label, x, y, lines, height, marks = [], blanks = [], titles = [] }) {
  const place = ([along, up]) =>
    `${(10 * x.at(along)).toFixed(1)} ${(1000 - 10 * y.at(up)).toFixed(1)}`;
  const grid = [
    ...y.ticks.map((tick) => `M${place([x.low, tick])}H1000`),
    ...x.ticks.map((tick) => `M${place([tick, y.low])}V0`),
  ];
  const paths = ({ look, points, joined = true, marked = false, band }) => [
    band && h("path.band", { class: look, d: `M${band.map(place).join("L")}Z` }),
    joined &&
      points.length > 1 &&
      h("path.line", { class: look, d: `M${points.map(place).join("L")}` }),
    marked &&
      h("path.dots", { class: look, d: points.map((each) => `M${place(each)}h0`).join("") }),
  ];
  const blank = (span) => {
    const [from, to] = span.map((each) => 10 * Math.min(Math.max(x.at(each), 0), 100));
    return `M${from} 0V1000H${to}V0Z`;
  };
  const mark = ({ at, label }, number) =>
    h("i.mark", { style: { left: `${x.at(at)}%`, "--row": number % 3 } }, h("b", label));
  return h(
    "div.chart",
    { role: "img", "aria-label": label },
    titles[1] && h("div.y-title", titles[1]),
    h(
      "div.y-labels",
      y.ticks.map((tick) => h("span", { style: { bottom: `${y.at(tick)}%` } }, y.label(tick))),
    ),
    h(
      "div.plot",
      { style: { height: `${height}px` } },
      h(
        "svg",
        { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" },
        h("path.blank", { d: blanks.map(blank).join("") }),
        h("path.grid", { d: grid.join("") }),
        lines.map(paths),
      ),
      marks.filter(({ at }) => at >= x.low && at <= x.high).map(mark),
    ),
    h("div.x-labels", axisLabels(x)),
    titles[0] && h("div.x-title", titles[0]),
  );
}

/** Labels at the very end would stick out of the figure. */
export const axisLabels = (x) =>
  x.ticks
    .filter((tick) => x.at(tick) > 2 && x.at(tick) < 97)
    .map((tick) => h("span", { style: { left: `${x.at(tick)}%` } }, x.label(tick)));

/** The looks of up to four lines in one chart, which differ in dashes as well as colour. */
export const SERIES = ["main", "predicted", "healthy", "faint"];

/** `entries` pair a look with its meaning. */
export const legend = (entries) =>
  h(
    "p.legend",
    entries.filter(Boolean).map(([look, meaning]) => h("span", h("i", { class: look }), meaning)),
  );
