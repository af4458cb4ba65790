export default checks(
  async () => fetch("http://shop.example/", { signal: AbortSignal.abort() }),
  () => { const c = new AbortController(); setTimeout(() => c.abort(), 5); return fetch("http://shop.example/never", { signal: c.signal }); },
  ({ env }) => fetch(env.REMOTE + "/never", { signal: AbortSignal.timeout(5) }),
  () => { const c = new AbortController(), r = fetch(new Request("http://shop.example/never", { signal: c.signal })); c.abort(new RangeError()); return r; },
  async () => { const c = new AbortController(), r = await fetch("http://shop.example/stall", { signal: c.signal }); c.abort(); return r.text(); },
  async () => { const c = new AbortController(), r = await fetch("http://shop.example/stall", { signal: c.signal }); setTimeout(() => c.abort(), 5); return r.text(); },
  async () => { const c = new AbortController(), text = await (await fetch("http://shop.example/page", { signal: c.signal })).text(); c.abort(); return text; },
  () => { const c = new AbortController(), r = new Request("http://shop.example/", { signal: c.signal }).clone(); c.abort(); return r.signal.aborted; },
  () => new Request("http://shop.example/", { signal: {} }),
);
