// A chart of some series over time, which a pointer or the arrow keys can read off.

import { html, svg, update } from "./dom.js";
import { NONE, clock } from "./format.js";

const MARGIN = { top: 8, right: 2, bottom: 20, left: 50 };

function linearAxis(most, least) {
  const rough = Math.max(most, least) / 3, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
  const steps = Math.ceil(Math.max(most, least) / step);
  return { ticks: Array.from({ length: steps + 1 }, (_, i) => i * step), place: (value) => value / (steps * step) };
}

function logAxis(most, least, smallest) {
  const low = Math.floor(Math.log10(Math.min(Math.max(smallest, least), 1)));
  const needed = Math.max(Math.ceil(Math.log10(most)) - low, 2), stride = needed > 5 ? 2 : 1, steps = Math.ceil(needed / stride);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => 10 ** (low + i * stride)),
    place: (value) => Math.max(Math.log10(value) - low, 0) / (steps * stride),
  };
}

// runs splits points where the node was away, or a series has no value.
function runs(points, isDrawn) {
  const all = [[]];
  for (const point of points) {
    if (point.afterGap || !isDrawn(point)) all.push([]);
    if (isDrawn(point)) all.at(-1).push(point);
  }
  return all.filter((run) => run.length > 0);
}

export class Chart {
  #element; #options; #view; #cursor = null;

  // options has a title, series of {name, tone}, values(bin), format(value), tick(value), the least top
  // of the axis (its least bottom if log), a height, and whether it is stacked.
  constructor(element, options) {
    this.#element = element;
    this.#options = options;
    element.className = "chart";
    element.addEventListener("pointermove", (event) => this.#pointAt(event));
    element.addEventListener("pointerdown", (event) => this.#pointAt(event));
    element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#moveTo(null));
    element.addEventListener("focusout", () => this.#moveTo(null));
    element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(element);
  }

  // show takes a view of the history, or null to show nothing.
  show(view) {
    this.#view = view;
    this.#element.hidden = !view;
    this.#draw();
  }

  #nearest(time) {
    const distance = (bin) => Math.abs(bin.time - time);
    return this.#view.bins.reduce((best, bin, i, bins) => (distance(bin) < distance(bins[best]) ? i : best), 0);
  }

  #moveTo(time) {
    this.#cursor = time ?? null;
    this.#draw();
  }

  #pointAt(event) {
    const box = this.#element.getBoundingClientRect(), { from, to } = this.#view;
    this.#moveTo(from + ((event.clientX - box.left - MARGIN.left) / (box.width - MARGIN.left - MARGIN.right)) * (to - from));
  }

  #press(event) {
    const { bins, to } = this.#view, at = this.#nearest(this.#cursor ?? to);
    const moves = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: Math.min(at + 1, bins.length - 1), Home: 0, End: bins.length - 1, Escape: -1 };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#moveTo(bins[moves[event.key]]?.time);
  }

  #draw() {
    if (!this.#view) return update(this.#element);
    const { title, series, values, format, tick, least, log, stacked, height } = this.#options, { bins, recent, from, to } = this.#view;
    const width = Math.max(this.#element.clientWidth, 200), right = width - MARGIN.right, bottom = height - MARGIN.bottom;
    const points = bins.map((bin) => {
      const own = values(bin);
      let total = 0;
      return { time: bin.time, afterGap: bin.afterGap, own, tops: stacked ? own.map((value) => (total += value)) : own };
    });
    const levels = points.flatMap((point) => point.tops.filter(Number.isFinite)), most = Math.max(0, ...levels);
    const axis = log ? logAxis(most, least, Math.min(...levels)) : linearAxis(most, least);
    const x = (time) => (MARGIN.left + ((time - from) / (to - from)) * (right - MARGIN.left)).toFixed(1);
    const y = (value) => (bottom - axis.place(value) * (bottom - MARGIN.top)).toFixed(1);
    const through = (run, level) => run.map((point) => `${x(point.time)},${y(level(point))}`).join("L");

    const shapes = series.map(({ tone }, i) => {
      const all = runs(points, (point) => Number.isFinite(point.own[i])), top = (point) => point.tops[i];
      // A layer of no thickness has no line, which would lie on the one below and take its colour.
      const thick = all.flatMap((run) => runs(run, (point) => !stacked || i === 0 || [-1, 0, 1].some((d) => run[run.indexOf(point) + d]?.own[i] > 0)));
      return svg("g", { class: tone },
        stacked && svg("path", { class: "area", d: all.map((run) => `M${through(run, top)}L${through(run.toReversed(), (p) => p.tops[i - 1] ?? 0)}Z`).join("") }),
        svg("path", { class: "line", d: thick.map((run) => `M${through(run, top)}`).join("") }),
        svg("path", { class: "line dots", d: thick.filter((run) => run.length === 1).map((run) => `M${through(run, top)}h0`).join("") }));
    });

    const step = [15, 30, 60, 120, 300].map((s) => s * 1000).find((ms) => (ms / (to - from)) * (right - MARGIN.left) >= (ms < 60e3 ? 64 : 44)) ?? 600e3;
    const times = [];
    for (let time = Math.ceil(from / step) * step; x(time) < right - (step < 60e3 ? 26 : 16); time += step) times.push(time);

    const chosen = this.#cursor === null ? undefined : points[this.#nearest(this.#cursor)];
    const shown = chosen?.own ?? (recent ? values(recent) : []), isLeft = chosen && x(chosen.time) < width / 2;
    const say = (value) => (Number.isFinite(value) ? format(value) : NONE);
    const reading = series.map(({ name }, i) => `${name} ${say(shown[i])}`).join(", ");
    update(this.#element,
      // As a slider, a screen reader speaks each reading that the arrow keys reach.
      svg("svg", {
        height, tabindex: 0, role: "slider", "aria-label": `${title}, at most ${say(most)}`,
        "aria-valuemin": 0, "aria-valuemax": points.length, "aria-valuenow": chosen ? points.indexOf(chosen) : points.length,
        "aria-valuetext": `${chosen ? clock(chosen.time) : "now"}: ${reading}`,
      },
        svg("g", {}, axis.ticks.map((value) => [
          svg("line", { x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
          svg("text", { x: MARGIN.left - 6, y: y(value), dy: "0.32em", "text-anchor": "end" }, tick(value)),
        ])),
        svg("g", {}, times.map((time) => [
          svg("line", { x1: x(time), x2: x(time), y1: bottom, y2: bottom + 4 }),
          svg("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, clock(time).slice(0, step < 60e3 ? 8 : 5)),
        ])),
        shapes.toReversed(),
        chosen && svg("line", { class: "cursor", x1: x(chosen.time), x2: x(chosen.time), y1: MARGIN.top, y2: bottom }),
        chosen && svg("text", { x: x(chosen.time), y: MARGIN.top + 12, dx: isLeft ? 5 : -5, "text-anchor": isLeft ? "start" : "end" }, clock(chosen.time))),
      html("ul", { class: "legend" }, series.map(({ name, tone }, i) => html("li", { class: tone }, `${name} `, html("b", {}, say(shown[i]))))));
  }
}
