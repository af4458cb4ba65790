// > GET / -> 200
// > X-Seen: 1
export default checks(
  ({ request }) => each(["set", "append", "delete"], (method) => request.headers[method]("x-seen", "2")),
  ({ request }) => { const copy = new Request(request); copy.headers.set("x-seen", "2"); return [copy.headers.get("x-seen"), request.headers.get("x-seen")]; },
  ({ request }) => request.clone().headers.set("a", "1"),
  async () => (await fetch("http://shop.example/page")).headers.set("a", "1"),
  async () => (await fetch("http://shop.example/page")).clone().headers.set("a", "1"),
  async () => { const r = await fetch("http://shop.example/page"); return new Response(r.body, r).headers.set("a", "1"); },
  () => Response.redirect("http://shop.example/").headers.set("a", "1"),
  () => Response.json(1).headers.set("a", "1"),
);
