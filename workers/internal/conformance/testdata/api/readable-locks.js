export default checks(
  async () => { const s = streamOf(1), r = s.getReader(); return [s.locked, await each(["getReader", "cancel", "tee"], (m) => s[m]()), r.releaseLock(), s.locked, await attempt(() => r.read())]; },
  () => { const r = new ReadableStream().getReader(), read = r.read(); r.releaseLock(); return read; },
  () => new ReadableStreamDefaultReader(streamOf(1)).read(),
  async () => { let cancelled = false; const s = new ReadableStream({ pull: (c) => c.enqueue(1), cancel() { cancelled = true; } }); for await (const _ of s) break; return [cancelled, s.locked]; },
  async () => { const s = streamOf(1, 2); for await (const _ of s.values({ preventCancel: true })) break; return drain(s); },
  () => Promise.all(streamOf(1, 2).tee().map(drain)),
  async () => { const [a, b] = streamOf(1, 2).tee(); a.cancel(); return drain(b); },
  () => each(new ReadableStream({ pull: (c) => c.error(new RangeError()) }).tee(), drain),
  () => each([[1, 2], (async function* () { yield "a"; })(), 5], (source) => drain(ReadableStream.from(source))),
  async () => { const i = streamOf(1, 2).values(); return Promise.all([i.next(), i.next(), i.next(), i.return(5)]); },
  async () => { const s = streamOf(1); await s.values().return(); return s.locked; },
);
