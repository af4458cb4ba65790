const sink = (log) => new WritableStream({ write(chunk) { log.push(chunk); }, close() { log.push("close"); }, abort(why) { log.push(why); } });
const failing = () => new ReadableStream({ pull: (c) => c.error(new RangeError()) });
export default checks(
  async () => { const log = [], from = streamOf(1, 2), to = sink(log), done = from.pipeTo(to), locked = [from.locked, to.locked]; await done; return [log, locked, from.locked, to.locked]; },
  async () => { const log = [], to = sink(log); await streamOf(1).pipeTo(to, { preventClose: true }); await streamOf(2).pipeTo(to); return log; },
  () => each([false, true], async (preventAbort) => { const log = []; return [await attempt(() => failing().pipeTo(sink(log), { preventAbort })), log]; }),
  () => each([false, true], async (preventCancel) => { let why; const from = new ReadableStream({ pull: (c) => c.enqueue(1), cancel(reason) { why = reason; } }); return [await attempt(() => from.pipeTo(new WritableStream({ write() { throw new RangeError(); } }), { preventCancel })), why]; }),
  async () => { const log = []; return [await attempt(() => streamOf(1).pipeTo(sink(log), { signal: AbortSignal.abort("stop") })), log]; },
  () => { const from = streamOf(); from.getReader(); return from.pipeTo(sink([])); },
  () => { const from = streamOf(); from.getReader(); return from.pipeThrough(new TransformStream()); },
  async () => (await drain((await fetch("http://shop.example/lines/3")).body.pipeThrough(new TextDecoderStream()))).join(""),
  () => streamOf().pipeTo(new WritableStream({}, { highWaterMark: 0 })),
  () => streamOf(1).pipeTo({}),
);
