// The node's samples, and the arithmetic that turns them into points.

import { sum } from "./format.js";

const KEPT_MS = 15 * 60e3, SHORTEST_MS = 60e3, GAP_MS = 3000, MOST_POINTS = 150, RECENT_SAMPLES = 5;

function merge(samples) {
  const total = (key) => sum(samples.map((sample) => sample[key]));
  const totals = (key) => samples[0][key].map((_, i) => sum(samples.map((sample) => sample[key][i] ?? 0)));
  return {
    time: samples.at(-1).time, afterGap: samples[0].afterGap, seconds: total("seconds"),
    classes: totals("classes"), cache: totals("cache"), durations: totals("durations"),
    packets: total("packets"), dropped: total("dropped"), queries: total("queries"),
    staleness: Math.max(...samples.map((sample) => sample.staleness)),
  };
}

// quantile estimates a duration from counts by bucket, as if each bucket's were spread evenly.
export function quantile(share, counts, bounds) {
  let rank = share * sum(counts);
  for (const [i, n] of counts.entries()) {
    if (n > 0 && rank <= n) {
      const low = bounds[i - 1] ?? 0;
      return low + ((bounds[i] ?? low) - low) * (rank / n);
    }
    rank -= n;
  }
  return NaN;
}

export class History {
  #samples = []; #started;
  // last is the number of the newest sample that it has from the node's present process.
  last = 0;

  // add keeps an earlier process's samples, so that the charts run on through an upgrade.
  add({ samples, started, now }) {
    const isRestart = this.last > 0 && started !== this.#started;
    this.#started = started;
    if (isRestart) {
      this.last = 0; // the answer was cut at the old number, so ask again
      return;
    }
    for (const sample of samples) {
      // After the node's clock is put back, the newer samples win.
      while (this.#samples.at(-1)?.time >= sample.time) this.#samples.pop();
      sample.afterGap = sample.time - 1000 * sample.seconds - this.#samples.at(-1)?.time > GAP_MS;
      this.#samples.push(sample);
      this.last = sample.number;
    }
    this.#samples = this.#samples.filter((sample) => sample.time > now - KEPT_MS);
  }

  // view groups samples by their numbers, so that a point keeps its value as it moves left.
  view(now, seconds) {
    const to = Math.max(this.#samples.at(-1)?.time ?? now, now - GAP_MS);
    // A young node's history is stretched over the chart.
    const from = Math.max(to - seconds * 1000, Math.min(this.#samples[0]?.time ?? to, to - SHORTEST_MS));
    const each = Math.ceil((to - from) / 1000 / MOST_POINTS), groups = [];
    for (const sample of this.#samples.filter(({ time }) => time >= from)) {
      if (groups.length === 0 || sample.afterGap || sample.number % each === 0) groups.push([]);
      groups.at(-1).push(sample);
    }
    const recent = this.#samples.slice(-RECENT_SAMPLES);
    return { from, to, bins: groups.map(merge), recent: recent.length > 0 ? merge(recent) : null };
  }
}
