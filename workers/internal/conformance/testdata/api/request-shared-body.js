const shop = "http://shop.example/";
const post = () => new Request(shop, { method: "POST", body: "text" });
const live = async () => new Request(shop, { method: "POST", body: (await fetch(shop + "page")).body });
export default checks(
  async () => { const a = post(); new Request(a); return [a.bodyUsed, await attempt(() => a.text())]; },
  async () => { const a = post(); new Request(shop, a); return [a.bodyUsed, await attempt(() => a.text())]; },
  async () => { const a = post(), b = new Request(shop, a); await b.text(); return [a.bodyUsed, await attempt(() => a.text())]; },
  async () => { const a = post(); await a.text(); return new Request(shop, a); },
  async () => { const a = await live(); new Request(a); return [a.bodyUsed, await attempt(() => a.text())]; },
  async () => { const a = await live(); new Request(shop, a); return [a.bodyUsed, await attempt(() => a.text())]; },
  async () => { const r = new Request(post(), { method: "GET" }); return [r.method, await r.text()]; },
  async () => { const r = new Request(post(), { body: null }); return [r.method, await r.text()]; },
  async () => { const r = new Request(post(), { body: undefined }); return [r.method, await r.text()]; },
  async () => { const r = new Request(post(), new Request(shop)); return [r.method, await r.text()]; },
);
