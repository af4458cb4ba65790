export default checks(
  () => { const c = new AbortController(), before = [c.signal.aborted, c.signal.reason]; c.abort(); return [before, c.signal.aborted, c.signal.reason, c.signal.reason.code]; },
  () => { const c = new AbortController(); c.abort("first"); c.abort("second"); c.signal.throwIfAborted(); },
  () => { const c = new AbortController(), seen = []; c.signal.addEventListener("abort", (e) => seen.push([e.type, e.target === c.signal])); c.abort(); c.abort(); return seen; },
  () => { const c = new AbortController(); let calls = 0; c.signal.onabort = () => calls++; c.abort(); return calls; },
  () => [AbortSignal.abort().reason, AbortSignal.abort(5).reason],
  async () => { const s = AbortSignal.timeout(1), before = s.aborted; await sleep(30); return [before, s.reason]; },
  () => { const c = new AbortController(), s = AbortSignal.any([new AbortController().signal, c.signal]); c.abort("why"); return [s.reason, AbortSignal.any([s]).aborted, AbortSignal.any([]).aborted]; },
  () => new AbortSignal(),
);
