// The panel of the sites' own scripts.

import { bytes, count, milliseconds, NONE } from "./format.js";
import { alarming, badge, code, note, off, small, table } from "./parts.js";

const state = (w) => [w.loaded ? badge("loaded", "good") : badge("not loaded", "plain"), w.apart && small("kept apart")];

export const workers = {
  off: (data) => !data.workers && off("No site has a ", code("worker"), " section."),
  head: ({ workers: all }) => [
    note(all.confined ? badge("confined", "good") : badge("not confined", "bad"),
      ` ${count(all.loaded)} loaded, in ${bytes(all.memory_bytes)} · ${count(all.evictions)} evicted`,
      ` · sandboxes: ${count(all.processes)}, ${count(all.replacements)} replaced`),
    table("Workers, the busiest first", all.sites,
      ["Site", "", (w) => w.site],
      ["State", "", state],
      ["Run here", "number", (w) => count(w.requests)],
      ["Forwarded", "number", (w) => count(w.forwarded)],
      ["Exceptions", "number", (w) => alarming(w.exceptions)],
      ["Over a limit", "number", (w) => alarming(w.exceeded)],
      ["Lost", "number", (w) => alarming(w.lost)],
      ["Cold starts", "number", (w) => count(w.cold_starts)],
      ["CPU a request", "number", (w) => (w.requests > 0 ? milliseconds((1000 * w.cpu_seconds) / w.requests) : NONE)]),
  ],
};
