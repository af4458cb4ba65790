const recorder = (log, strategy) => new WritableStream({ start() { log.push("start"); }, async write(chunk) { await sleep(1); log.push(chunk); }, close() { log.push("close"); }, abort(why) { log.push("abort " + why); } }, strategy);
export default checks(
  async () => { const log = [], w = recorder(log).getWriter(); w.write(1); w.write(2); await w.close(); await w.closed; return log; },
  async () => { const w = recorder([], { highWaterMark: 2 }).getWriter(), sizes = [w.desiredSize]; w.write(1); const last = w.write(2); sizes.push(w.desiredSize); await w.ready; await last; return [...sizes, w.desiredSize]; },
  async () => { const log = [], w = recorder(log).getWriter(); await w.write(1); await w.abort("why"); return [log, await attempt(() => w.write(2)), await attempt(() => w.closed)]; },
  async () => { const w = new WritableStream({ write() { throw new RangeError(); } }).getWriter(); return [await attempt(() => w.write(1)), await attempt(() => w.write(2)), w.desiredSize]; },
  async () => { const w = new WritableStream().getWriter(); await w.close(); return [await attempt(() => w.write(1)), await attempt(() => w.close())]; },
  async () => { const s = new WritableStream(), w = s.getWriter(); return [s.locked, await each(["getWriter", "close", "abort"], (m) => s[m]()), w.releaseLock(), s.locked, await attempt(() => w.write(1))]; },
  async () => { let signal; await new WritableStream({ start(c) { signal = c.signal; } }).abort("why"); return [signal.aborted, signal.reason]; },
  () => { const w = new WritableStream().getWriter(), closed = w.closed; w.releaseLock(); return closed; },
  async () => { const log = []; let finish; const w = new WritableStream({ close: () => new Promise((resolve) => (finish = resolve)), abort: () => log.push("abort") }).getWriter(), closing = w.close(); await sleep(1); const aborting = w.abort("late"); finish(); return [await closing, await aborting, log]; },
);
