// The panels of traffic.

import { NONE, milliseconds, percent, rate, sum } from "./format.js";
import { quantile } from "./history.js";
import { code, figure, off } from "./parts.js";

export const perSecond = {
  stacked: true, least: 3, height: 150,
  format: (n) => `${rate(n)}/s`, tick: (n) => (n > 0 ? `${rate(n)}/s` : "0"),
};

const rates = (bin, ...counts) => counts.map((n) => n / bin.seconds);

export const requests = {
  head: (_, recent) => figure(recent ? rate(sum(recent.classes) / recent.seconds) : NONE, "a second"),
  chart: {
    ...perSecond, title: "Requests a second, by status",
    series: [{ name: "1–3xx", tone: "main" }, { name: "4xx", tone: "amber" }, { name: "5xx", tone: "bad" }],
    values: (bin) => rates(bin, sum(bin.classes.slice(0, 3)), ...bin.classes.slice(3)),
  },
};

export const cache = {
  head: (_, recent) => figure(recent ? percent(recent.cache[0] / sum(recent.cache)) : NONE, "of what reaches the cache"),
  chart: {
    ...perSecond, title: "Requests a second, by what the cache did",
    series: [{ name: "hit", tone: "main" }, { name: "miss", tone: "second" }, { name: "bypass", tone: "grey" }],
    values: (bin) => rates(bin, ...bin.cache),
  },
};

let bounds = [];

export const latency = {
  head(data, recent) {
    bounds = data.duration_bounds_ms;
    const median = recent ? quantile(0.5, recent.durations, bounds) : NaN;
    return figure(Number.isFinite(median) ? milliseconds(median) : NONE, "median, estimated");
  },
  chart: {
    title: "The time to the end of a response, on a logarithmic scale",
    log: true, least: 0.01, height: 150, format: milliseconds, tick: milliseconds,
    series: [{ name: "p50", tone: "main" }, { name: "p90", tone: "second" }, { name: "p99", tone: "amber" }],
    values: (bin) => [0.5, 0.9, 0.99].map((share) => quantile(share, bin.durations, bounds)),
  },
};

export const packets = {
  off: (data) => !data.packets && off("Set ", code("node.interface"), " to filter packets."),
  head: ({ packets }, recent) => figure(recent ? rate(recent.dropped / recent.seconds) : NONE, `a second, ${packets.mode} XDP on ${packets.interface}`),
  chart: {
    ...perSecond, title: "Packets a second",
    series: [{ name: "passed", tone: "main" }, { name: "dropped", tone: "bad" }],
    values: (bin) => rates(bin, Math.max(bin.packets - bin.dropped, 0), bin.dropped),
  },
};
