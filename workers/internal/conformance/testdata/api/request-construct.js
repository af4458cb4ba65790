const url = "http://shop.example/a?b";
const parts = (r) => [r.method, r.url, r.redirect, r.headers, r.body === null, r.bodyUsed];
export default checks(
  () => parts(new Request(url)),
  () => parts(new Request(new URL(url), { method: "post", body: "x", redirect: "manual", headers: { a: "1" } })),
  () => each(["HTTP://Shop.Example:80/a/../b c#d", "/relative", "", "http://"], (input) => new Request(input).url),
  () => each(["get", "Put", "patch", "DELETE", "options", "PURGE", "a b", ""], (method) => new Request(url, { method }).method),
  () => each(["GET", "HEAD"], (method) => new Request(url, { method, body: "x" })),
  () => each(["follow", "manual", "error", "other"], (redirect) => new Request(url, { redirect }).redirect),
  () => each([undefined, null, {}, { body: null }, { method: undefined, headers: undefined }], (init) => parts(new Request(url, init))),
  () => new Request(url, { method: "POST", body: new URLSearchParams({ a: "b c" }) }).headers,
  () => new Request(url, { method: "POST", body: bytes(1) }).headers,
  () => { const r = new Request(url); return [r.signal.aborted, r.keepalive, r.integrity, r.headers === r.headers]; },
  () => { new Request(url).url = "http://other.example/"; },
  () => new Request(),
);
