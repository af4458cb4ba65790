const via = (status, to, init) => fetch(`http://shop.example/status/${status}?to=${encodeURIComponent(to)}`, init);
const arrival = async (r) => { const { method, host, target, body } = await r.json(); return [r.url, r.redirected, method, host, target, body].join(" "); };
export default checks(
  () => each([301, 302, 303, 307, 308], (status) => via(status, "/end", { method: "POST", body: "x" }).then(arrival)),
  () => each([301, 303, 307], (status) => via(status, "/end", { method: "PUT", body: "x" }).then(arrival)),
  () => each(["../end?a", "//other.example/end", "http://other.example"], (to) => via(302, to).then(arrival)),
  () => each(["/end", "http://other.example/"], async (to) => (await (await via(302, to, { headers: { authorization: "a", "x-kept": "b" } })).json()).headers),
  async () => { const r = await via(302, "/end", { redirect: "manual" }); return [r.status, r.redirected, r.headers.get("location"), await r.text()]; },
  async () => (await fetch("http://shop.example/status/302")).status,
  async () => (await via(300, "/end")).status,
  () => each([5, 30], async (hops) => (await fetch(`http://shop.example/hops/${hops}`)).url),
  () => via(307, "/end", { method: "POST", body: streamOf(utf8("x")) }),
  () => via(303, "/end", { method: "POST", body: streamOf(utf8("x")) }).then(arrival),
);
