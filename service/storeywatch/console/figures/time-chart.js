// A chart over time, drawn by plotly.js. It zooms and gives values by mouse, touch and keyboard.

import { h } from "../dom.js";
import { zoneName } from "../format.js";
import { button } from "../ui/blocks.js";
import { timeAxis } from "./scale.js";

/**
 * @typedef {object} Line
 * @property {string} look One of LOOKS.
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
 * @property {string} [reset] The label of the button that chooses null. Without it, no buttons.
 */

const MARGIN = { l: 58, r: 14, t: 6, b: 40 };
/** s. */
const NARROWEST = 0.2;
/** A line of results with fewer points shows each of them, so that a lone one is not lost. */
const MARKED_POINTS = 60;
const LOOKS = {
  main: { colour: "--blue", width: 2 },
  faint: { colour: "--edge", width: 1 },
  measured: { colour: "--blue", width: 1.3 },
  predicted: { colour: "--predicted", width: 1.5, dash: "4px,3px" },
  newest: { colour: "--ink", width: 0 },
};
const HELP = "Point, tap or use the arrow keys for values. Drag, or press + and −, to zoom.";

/** @type {Promise<any> | null} */
let library = null;

/** The library is large, so only a page with such a chart loads it. */
function loadLibrary() {
  library ??= new Promise((resolve, reject) => {
    const onload = () => resolve(Reflect.get(window, "Plotly"));
    const onerror = () => {
      library = null;
      reject(new Error("The chart could not be loaded."));
    };
    document.head.append(h("script", { src: "static/plotly.js", onload, onerror }));
  });
  return library;
}

class TimeChart extends HTMLElement {
  spec = /** @type {Spec} */ ({});
  #plot = h("div.plotted", { "aria-hidden": "true" });
  #cursor = h("i.cursor", { hidden: true });
  #readout = h("output");
  #frame = h("div.frame", { tabindex: 0, role: "application" }, this.#plot, this.#cursor);
  #reset = button("", () => this.spec.choose(null));
  #resized = new ResizeObserver(() => this.#draw());
  #drawn = "";
  /** @type {number | null} The time whose values are shown. */
  #time = null;

  connectedCallback() {
    if (!this.firstChild) this.#build();
    this.#resized.observe(this.#frame);
  }

  disconnectedCallback() {
    this.#resized.disconnect();
    if (this.#drawn) library?.then((plotly) => plotly.purge(this.#plot));
    this.#drawn = "";
  }

  renew(fresh) {
    this.spec = fresh.spec;
    this.#draw();
  }

  #build() {
    const point = (event) => this.#point(event);
    Object.assign(this.#frame, { onpointermove: point, onpointerdown: point });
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

  async #draw() {
    this.#frame.ariaLabel = `${this.spec.label}. ${HELP}`;
    this.#reset.textContent = this.spec.reset;
    this.#show();
    const plotly = await loadLibrary().catch((error) => {
      this.#readout.value = error.message;
    });
    if (!plotly || !this.isConnected) return;
    const style = getComputedStyle(this);
    const colour = (name) => style.getPropertyValue(name);
    const data = this.spec.lines.flatMap((line) => tracesOf(line, colour));
    const layout = layoutOf(this.spec, this.#frame.clientWidth, colour);
    const wanted = JSON.stringify([data, layout]);
    if (wanted === this.#drawn) return;
    const isFirst = !this.#drawn;
    this.#drawn = wanted;
    const options = { displayModeBar: false, doubleClick: false, showTips: false };
    await plotly.react(this.#plot, data, layout, { ...options, showAxisDragHandles: false });
    if (!isFirst) return;
    this.#plot.on?.("plotly_relayout", (changes) => {
      const [from, to] = [changes["xaxis.range[0]"], changes["xaxis.range[1]"]];
      if (from < to) this.#choose((from + to) / 2, to - from);
    });
  }

  /** Scales the span about the value shown, if any, and shifts it by a share of its length. */
  #move(factor, shift) {
    const [from, to] = this.spec.span;
    const centre = factor < 1 && !this.#cursor.hidden ? this.#time : (from + to) / 2;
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
    const { left, width } = this.#frame.getBoundingClientRect();
    const [from, to] = this.spec.span;
    const share = (clientX - left - MARGIN.l) / (width - MARGIN.l - MARGIN.r);
    this.#time = from + Math.min(Math.max(share, 0), 1) * (to - from);
    this.#show();
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { stops, span } = this.spec;
    const step = (count) => {
      const present = nearest(stops, this.#time ?? span[0]) + (this.#cursor.hidden ? 0 : count);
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
    this.#cursor.hidden = !(isWithin(this.#time) && isWithin(stops[stop]));
    const text = this.#cursor.hidden ? (reset ? HELP : "") : describe(stop);
    if (text !== this.#readout.value) this.#readout.value = text;
    const share = (stops[stop] - span[0]) / (span[1] - span[0]);
    this.#cursor.style.left = `calc(${MARGIN.l}px + ${share} * (100% - ${MARGIN.l + MARGIN.r}px))`;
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

/** @param {Line} drawn */
function tracesOf(drawn, colourOf) {
  const { look, time, values, low, high } = drawn;
  const { colour, width, dash } = LOOKS[look];
  const color = colourOf(colour);
  const isMarked = look === "newest" || (look === "main" && time.length < MARKED_POINTS);
  const line = {
    x: time,
    y: values,
    mode: isMarked ? "lines+markers" : "lines",
    line: { color, width, dash },
    marker: look === "newest" ? { color, size: 10, symbol: "diamond" } : { color, size: 5 },
  };
  if (!low || !high) return [line];
  // One closed outline for each unbroken stretch.
  const outline = [];
  for (let first = 0, last = 0; last <= time.length; last++) {
    if (last < time.length && values[last] !== null) continue;
    const rows = Array.from({ length: last - first }, (_, row) => first + row);
    outline.push(...rows.map((row) => [time[row], low[row]]));
    outline.push(...rows.reverse().map((row) => [time[row], high[row]]), [null, null]);
    first = last + 1;
  }
  const [x, y] = [0, 1].map((column) => outline.map((point) => point[column]));
  const shade = { mode: "lines", fill: "toself", fillcolor: color, opacity: 0.22 };
  return [{ x, y, ...shade, line: { color, width: 2 } }, line];
}

/** @param {Spec} spec */
function layoutOf(spec, width, colour) {
  const { span, unit, limits, blanks = [], height } = spec;
  const x = timeAxis(span[0], span[1], Math.max(3, Math.floor(width / 110)));
  const axis = { gridcolor: colour("--rule"), linecolor: colour("--edge"), zeroline: false };
  const title = (text) => ({ text, standoff: 4, font: { size: 11 } });
  return {
    width,
    height,
    margin: MARGIN,
    showlegend: false,
    hovermode: false,
    // A finger that drags scrolls the page, so it zooms by the buttons.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 11, color: colour("--soft") },
    xaxis: {
      ...axis,
      type: "linear",
      range: [...span],
      tickvals: x.ticks,
      ticktext: x.ticks.map(x.label),
      tickangle: 0,
      title: title(`Time, ${zoneName(span[1])}`),
    },
    yaxis: {
      ...axis,
      fixedrange: true,
      range: limits && [...limits],
      exponentformat: "e",
      title: title(unit),
    },
    shapes: blanks.map(([x0, x1]) => ({
      type: "rect",
      x0,
      x1,
      y0: 0,
      y1: 1,
      yref: "paper",
      layer: "below",
      fillcolor: colour("--rule"),
      line: { width: 0 },
    })),
  };
}
