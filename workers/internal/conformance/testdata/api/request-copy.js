const post = () => new Request("http://shop.example/a", { method: "POST", body: "text", headers: { a: "1" }, redirect: "manual" });
const parts = async (r) => [r.method, r.url, r.redirect, r.headers, await r.text()];
export default checks(
  () => parts(new Request(post())),
  () => parts(new Request("http://other.example/b", post())),
  () => parts(new Request(post(), { headers: { b: "2" } })),
  () => parts(new Request(post(), { method: "PUT", body: "other" })),
  () => parts(new Request(post(), { method: "GET", body: null })),
  () => parts(new Request("http://other.example/", { ...post() })),
  async () => { const a = post(), b = a.clone(); b.headers.set("a", "2"); return [await parts(a), await parts(b)]; },
  async () => { const a = post(); await a.text(); return a.clone(); },
  async () => { const a = post(); await a.text(); return new Request(a); },
  async () => { const a = post(); await a.text(); return parts(new Request(a, { body: "again" })); },
  async () => { const a = post(); await new Request(a).text(); return a.bodyUsed; },
  () => { class Mine extends Request { get path() { return new URL(this.url).pathname; } } return new Mine(post()).path; },
);
