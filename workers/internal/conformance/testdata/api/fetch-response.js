const parts = (r) => [r.status, r.statusText, r.ok, r.url, r.redirected, r.type, r.body === null];
export default checks(
  () => each([200, 204, 304, 404, 503], async (status) => parts(await fetch(`http://shop.example/status/${status}`))),
  async () => { const r = await fetch("http://shop.example/page#part"); return [r.url, [...r.headers].filter(([name]) => name !== "date"), await r.text()]; },
  async () => { const r = await fetch("http://shop.example/page", { method: "HEAD" }); return [r.headers.get("content-length"), await r.text()]; },
  async () => { const a = await fetch("http://other.example/page"), b = a.clone(); return [parts(b), await a.text(), await b.text()]; },
  async () => { const r = await fetch("http://shop.example/gzip"); return [r.headers.get("content-encoding"), await r.text()]; },
  async ({ env }) => (await fetch(env.REMOTE + "/gzip")).text(),
  async () => crypto.subtle.digest("SHA-1", await (await fetch("http://shop.example/lines/30000")).arrayBuffer()),
  async () => { const r = await fetch("http://shop.example/lines/30000"); await r.body.cancel(); return r.bodyUsed; },
  async () => (await fetch("http://shop.example/cut")).text().then(() => "whole", (error) => error instanceof Error),
);
