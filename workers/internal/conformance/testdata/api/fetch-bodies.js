const post = (body, url = "http://shop.example/") => fetch(url, { method: "POST", body }).then((r) => r.json());
const mirrored = async (url, body) => crypto.subtle.digest("SHA-1", await (await fetch(url + "/mirror", { method: "PUT", body })).arrayBuffer());
export default checks(
  () => each(["é", "", null, utf8("bytes"), new URLSearchParams({ a: "b c" })], post),
  () => post(streamOf(utf8("a"), utf8("b"))),
  ({ env }) => post(streamOf(utf8("a"), utf8("b")), env.REMOTE),
  async () => post((await fetch("http://other.example/page")).body),
  async () => post((await fetch("http://other.example/gzip")).body),
  ({ env }) => each(["http://shop.example", env.REMOTE], (url) => mirrored(url, new Uint8Array(700000).fill(200))),
  async () => { const r = new Request("http://shop.example/", { method: "POST", body: "x" }); await (await fetch(r)).text(); return r.bodyUsed; },
  async () => { const r = new Request("http://shop.example/", { method: "POST", body: "x" }); await r.text(); return fetch(r); },
);
