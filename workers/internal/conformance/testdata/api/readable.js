export default checks(
  async () => { const r = streamOf(1, "a").getReader(); return [await r.read(), await r.read(), await r.read(), await r.closed]; },
  () => { let n = 0; return drain(new ReadableStream({ async pull(c) { await sleep(1); n < 3 ? c.enqueue(n++) : c.close(); } })); },
  () => each([0, 1, 3], async (highWaterMark) => { let pulls = 0; new ReadableStream({ pull: (c) => c.enqueue(pulls++) }, { highWaterMark }); await sleep(1); return pulls; }),
  () => { const sizes = []; new ReadableStream({ start(c) { sizes.push(c.desiredSize); c.enqueue(bytes(1, 2, 3)); sizes.push(c.desiredSize); } }, new ByteLengthQueuingStrategy({ highWaterMark: 8 })); return sizes; },
  () => new CountQueuingStrategy({ highWaterMark: 2 }).size(),
  async () => { let why; const s = new ReadableStream({ cancel(reason) { why = reason; } }), r = s.getReader(), read = r.read(); await r.cancel("enough"); return [why, await read]; },
  async () => { const r = new ReadableStream({ pull() { throw new RangeError(); } }).getReader(); return [await attempt(() => r.read()), await attempt(() => r.closed)]; },
  () => drain(new ReadableStream({ start: () => Promise.reject(new RangeError()) })),
  () => { let c; new ReadableStream({ start(controller) { c = controller; } }); c.close(); return each([() => c.enqueue(1), () => c.close()], (f) => f()); },
  () => new ReadableStream({ pull: 5 }),
  () => new ReadableStream(null),
);
