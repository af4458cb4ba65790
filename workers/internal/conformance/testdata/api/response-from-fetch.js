const shop = "http://shop.example/";
export default checks(
  async () => Response.json(1, await fetch(shop + "page")).headers.get("content-type"),
  async () => { const r = await fetch(shop + "page"); return new Response("x", { ...r, status: 201 }).headers; },
  async () => { const r = await fetch(shop + "status/304"); return new Response(await r.text(), r).status; },
  async () => { const r = await fetch(shop + "status/304"); return new Response(await r.arrayBuffer(), r).status; },
  async () => { const r = await fetch(shop + "status/204"); return new Response(new TransformStream().readable, r).status; },
  async () => { const r = await fetch(shop + "page", {method: "HEAD"}); return r.body; },
  async () => { const [a, b] = (await fetch(shop + "page")).body.tee(); const x = (await a.getReader().read()).value; x.fill(0); return (await b.getReader().read()).value[0]; },
  async () => { const a = await fetch(shop + "page"); await a.clone().text(); await a.clone().text(); return a.text(); },
  async () => { const r = await fetch(shop + "page"); const reader = r.body.getReader(); await reader.read(); reader.releaseLock(); return [await attempt(() => r.text()), await attempt(() => new Response(r.body))]; },
  async () => { const r = new Response("x"); r.body.getReader(); return new Response(r.body).status; },
  async () => { const a = await fetch(shop + "page"), b = a.clone(); await a.body.cancel(); return b.text(); },
);
