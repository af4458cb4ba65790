const shop = "http://shop.example/";
export default checks(
  () => new Request(shop, { method: "POST", body: "x", duplex: "half", credentials: "include", mode: "cors" }).method,
  () => each(["no-store", "no-cache", "default", "reload"], async (cache) => [new Request(shop, { cache }).cache, (await (await fetch(shop, { cache })).json()).headers]),
  () => new Request("http://u:p@shop.example/").url,
  async () => (await (await fetch("http://u:p@shop.example/")).json()),
  async ({env}) => (await (await fetch(env.REMOTE.replace("//", "//u:p@"))).json()).headers,
  () => new Response(null, { headers: null }).status,
  () => new Request(shop, { headers: null }).headers,
  () => new Request(shop, { signal: null }).signal.aborted,
  async () => (await fetch(shop, { method: "POST", body: "abc", headers: { "content-length": "99" } })).json(),
  async () => (await fetch(shop, { method: "POST", body: new Response("abc").clone().body })).json(),
  async () => (await fetch(shop, { method: "POST", body: new Response("thé").body.tee()[0] })).json(),
);
