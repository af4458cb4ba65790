const through = (transformer, ...chunks) => drain(streamOf(...chunks).pipeThrough(new TransformStream(transformer)));
export default checks(
  () => through(undefined, 1, "a"),
  () => through({ start: (c) => c.enqueue("<"), transform(x, c) { c.enqueue(x); c.enqueue(x); }, flush: (c) => c.enqueue(">") }, 1, 2),
  () => through({ total: 0, async transform(x) { await sleep(1); this.total += x; }, flush(c) { c.enqueue(this.total); } }, 1, 2),
  () => through({ transform: (x, c) => (x < 2 ? c.enqueue(x) : c.terminate()) }, 1, 2, 3),
  () => through({ transform() { throw new RangeError(); } }, 1),
  () => through({ flush: (c) => c.error(new RangeError()) }),
  async () => { const { readable, writable } = new TransformStream(); let written = false; writable.getWriter().write(1).then(() => (written = true)); await sleep(5); const before = written; await readable.getReader().read(); await sleep(1); return [before, written]; },
  async () => { const { readable, writable } = new TransformStream(); await readable.cancel("why"); return writable.getWriter().write(1); },
  async () => { const { readable, writable } = new TransformStream(); await writable.abort(new RangeError()); return drain(readable); },
  () => new TransformStream({ readableType: "bytes" }),
);
