export default checks(
  async () => { const r = new Response("x"), before = r.bodyUsed, text = r.text(); return [before, r.bodyUsed, await text, await attempt(() => r.text())]; },
  async () => { const r = new Response(); await r.text(); return [r.bodyUsed, await r.text()]; },
  async () => { const r = new Response("x"); r.body.getReader(); return [r.bodyUsed, r.body.locked, await attempt(() => r.text())]; },
  async () => { const r = new Response("x"); r.body.getReader().releaseLock(); return r.text(); },
  async () => { const r = new Response("x"); await r.body.getReader().read(); return r.bodyUsed; },
  async () => { const r = new Response("x"); await r.body.cancel(); return r.bodyUsed; },
  async () => { const r = new Response("x"); await r.text(); return [r.body.locked, await attempt(() => new Response(r.body))]; },
  async () => { const a = new Response("x"), b = new Response(a.body); return [a.bodyUsed, await b.text(), a.bodyUsed]; },
  async () => { const a = new Response(streamOf(utf8("x"), utf8("y"))), b = a.clone(); return [await a.text(), b.bodyUsed, await b.text()]; },
  async () => { const r = new Response("x"); await r.text(); return r.clone(); },
  () => { const r = new Response("x"); return r.body === r.body; },
);
