// A chart over time. It zooms and gives values by mouse, touch and keyboard.

import { h, update } from "../dom.js";
import { zoneName } from "../format.js";
import { button } from "../ui/blocks.js";
import { chart } from "./chart.js";
import { extent, numberAxis, timeAxis } from "./scale.js";

/**
 * @typedef {object} Line
 * @property {string} look A class of styles/chart.css.
 * @property {number[]} time
 * @property {(number | null)[]} values A null breaks the line.
 * @property {(number | null)[]} [low] With `high`, a shaded range.
 * @property {(number | null)[]} [high]
 *
 * @typedef {object} Spec
 * @property {string} label
 * @property {string} unit
 * @property {Line[]} lines
 * @property {number[]} span The times shown.
 * @property {number[]} bounds The times that can be shown.
 * @property {(span: number[] | null) => void} choose Takes another span, or null for the usual.
 * @property {number[]} stops The times that have a value, in order.
 * @property {(stop: number) => string} describe The values at `stops[stop]`.
 * @property {number} height px.
 * @property {number} [widest] s.
 * @property {number[]} [limits] Of the vertical axis.
 * @property {number[][]} [blanks] Spans with no result.
 * @property {{at: number, label: string}[]} [marks] Upright lines.
 * @property {string} [reset] The label of the button that chooses null. Without it, no buttons.
 */

/** px that the labels take of a chart's height, and that one label of time needs. */
const [LABELS_HEIGHT, TICK_WIDTH] = [60, 110];
/** px. A shorter drag is a click. */
const SHORTEST_DRAG = 8;
/** s. */
const NARROWEST = 0.2;
/** A line of results with fewer points shows each of them, so that a lone one is not lost. */
const MARKED_POINTS = 60;
const HELP = "Point, tap or use the arrow keys for values. Drag, or press + and −, to zoom.";

class TimeChart extends HTMLElement {
  spec = /** @type {Spec} */ ({});
  #readout = h("output");
  #frame = h("div.frame", { tabindex: 0, role: "application" });
  #reset = button("", () => this.spec.choose(null));
  #resized = new ResizeObserver(() => this.#draw());
  /** @type {number | null} The time at which a drag began. */
  #anchor = null;
  /** Whether the values of a time are shown. */
  #isPointing = false;
  /** @type {number | null} The time whose values are shown. */
  #time = null;

  connectedCallback() {
    if (!this.firstChild) this.#build();
    this.#resized.observe(this.#frame);
  }

  disconnectedCallback() {
    this.#resized.disconnect();
  }

  renew(fresh) {
    this.spec = fresh.spec;
    this.#draw();
  }

  #build() {
    this.#frame.onpointermove = (event) => this.#point(event);
    this.#frame.onpointerdown = (event) => this.#grab(event);
    this.#frame.onpointerup = () => this.#release();
    this.#frame.onpointercancel = () => (this.#anchor = null);
    this.#frame.onkeydown = (event) => this.#press(event);
    this.#frame.style.height = `${this.spec.height}px`;
    const tools = this.spec.reset && [
      button("Zoom in", () => this.#move(0.5, 0)),
      button("Zoom out", () => this.#move(2, 0)),
      button("Earlier", () => this.#move(1, -0.8)),
      button("Later", () => this.#move(1, 0.8)),
      this.#reset,
    ];
    this.append(this.#frame, this.#readout, h("div.tools", tools));
  }

  #draw() {
    this.#frame.ariaLabel = `${this.spec.label}. ${HELP}`;
    this.#reset.textContent = this.spec.reset;
    const drawn = drawing(this.spec, this.#frame.clientWidth);
    drawn.ariaHidden = "true";
    drawn.querySelector(".plot").append(h("i.cursor"));
    update(this.#frame, [drawn]);
    this.#show();
  }

  get #plot() {
    return this.#frame.querySelector(".plot");
  }

  /** Scales the span about the value shown, if any, and shifts it by a share of its length. */
  #move(factor, shift) {
    const [from, to] = this.spec.span;
    const centre = factor < 1 && this.#isPointing ? this.#time : (from + to) / 2;
    this.#choose(Number(centre) + shift * (to - from), factor * (to - from));
  }

  #choose(centre, wanted) {
    const { bounds, widest = Infinity, choose } = this.spec;
    const length = Math.min(Math.max(wanted, NARROWEST), widest, bounds[1] - bounds[0]);
    const from = Math.min(Math.max(centre - length / 2, bounds[0]), bounds[1] - length);
    this.spec.span = [from, from + length]; // a second press may come before the page is drawn
    choose(this.spec.span);
  }

  #point({ clientX }) {
    const { left, width } = this.#plot.getBoundingClientRect();
    const [from, to] = this.spec.span;
    const share = (clientX - left) / width;
    this.#time = from + Math.min(Math.max(share, 0), 1) * (to - from);
    this.#show();
  }

  /** A finger that drags scrolls the page, so it zooms by the buttons. */
  #grab(event) {
    this.#point(event);
    if (event.pointerType === "touch" || event.button !== 0) return;
    this.#anchor = this.#time;
    this.#frame.setPointerCapture(event.pointerId);
  }

  #release() {
    const [from, to] = extent([this.#anchor, this.#time]);
    const { span } = this.spec;
    this.#anchor = null;
    if (((to - from) / (span[1] - span[0])) * this.#plot.clientWidth >= SHORTEST_DRAG)
      this.#choose((from + to) / 2, to - from);
    this.#show();
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { stops, span } = this.spec;
    const step = (count) => {
      const present = nearest(stops, this.#time ?? span[0]) + (this.#isPointing ? count : 0);
      this.#time = stops[Math.min(Math.max(present, 0), stops.length - 1)] ?? null;
    };
    const stride = event.shiftKey ? 20 : 1;
    const action = {
      ArrowLeft: () => step(-stride),
      ArrowRight: () => step(stride),
      Home: () => (this.#time = span[0]),
      End: () => (this.#time = span[1]),
      "+": () => this.#move(0.5, 0),
      "=": () => this.#move(0.5, 0),
      "-": () => this.#move(2, 0),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
    this.#show();
  }

  #show() {
    const { stops, span, describe, reset } = this.spec;
    const stop = this.#time === null ? -1 : nearest(stops, this.#time);
    const isWithin = (time) => time >= span[0] - 1e-3 && time <= span[1] + 1e-3;
    this.#isPointing = isWithin(this.#time) && isWithin(stops[stop]);
    const text = this.#isPointing ? describe(stop) : reset ? HELP : "";
    if (text !== this.#readout.value) this.#readout.value = text;
    const times = this.#anchor === null ? [stops[stop]] : [this.#anchor, this.#time];
    const [from, to] = extent(times).map((time) => (100 * (time - span[0])) / (span[1] - span[0]));
    const cursor = this.#plot.querySelector(".cursor");
    cursor.hidden = !this.#isPointing && this.#anchor === null;
    Object.assign(cursor.style, { left: `${from}%`, width: `${to - from}%` });
  }
}

customElements.define("time-chart", TimeChart);

/** @param {Spec} spec */
export const timeChart = (spec) => Object.assign(h("time-chart"), { spec });

/** The place in `times`, which are in order, of the one closest to `time`; −1 if there is none. */
export function nearest(times, time) {
  const after = times.findIndex((each) => each >= time);
  if (after <= 0) return after === 0 ? 0 : times.length - 1;
  return time - times[after - 1] < times[after] - time ? after - 1 : after;
}

/** @param {Spec} spec */
function drawing({ label, unit, lines, span, limits, height, blanks, marks }, width) {
  const shown = lines.flatMap((line) => stretchesOf(line, span, width));
  const values = shown.flatMap(({ points }) => points.map(([, value]) => value));
  return chart({
    label,
    x: timeAxis(span[0], span[1], Math.max(3, Math.floor(width / TICK_WIDTH))),
    y: numberAxis(limits ?? values, { count: height > 3 * LABELS_HEIGHT ? 3 : 2 }),
    lines: shown,
    blanks,
    marks,
    titles: [`Time, ${zoneName(span[1])}`, unit],
    height: height - LABELS_HEIGHT,
  });
}

/**
 * The unbroken stretches of a line within `span`, as chart.js takes them.
 * @param {Line} line
 */
function stretchesOf({ look, time, values, low, high }, span, width) {
  const [first, last] = span.map((each) => nearest(time, each));
  /** @type {number[][]} */
  const stretches = [[]];
  for (let row = Math.max(first - 1, 0); row <= Math.min(last + 1, time.length - 1); row++) {
    if (Number.isFinite(values[row])) stretches.at(-1)?.push(row);
    else stretches.push([]);
  }
  const isMarked = look === "main" && last - first < MARKED_POINTS;
  const pixel = (span[1] - span[0]) / Math.max(width, 1);
  const pointsOf = (rows, column) =>
    thinned(
      rows.map((row) => [time[row], column[row]]),
      pixel,
    );
  return stretches
    .filter((rows) => rows.length > 0)
    .map((rows) => ({
      look,
      points: pointsOf(rows, values),
      marked: isMarked || rows.length === 1,
      band: low && high && [...pointsOf(rows, low), ...pointsOf(rows, high).reverse()],
    }));
}

/** Of the points within each `pixel` of time, the lowest and the highest, so no peak is lost. */
function thinned(points, pixel) {
  const columns = Map.groupBy(points, ([time]) => Math.floor(time / pixel));
  return [...columns.values()].flatMap((column) => {
    if (column.length <= 2) return column;
    const ranked = column.toSorted((a, b) => a[1] - b[1]);
    return [ranked[0], ranked.at(-1)].sort((a, b) => a[0] - b[0]);
  });
}
