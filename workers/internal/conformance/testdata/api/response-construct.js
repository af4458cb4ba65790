const parts = (r) => [r.status, r.statusText, r.ok, r.type, r.url, r.redirected, r.headers, r.body === null];
export default checks(
  () => parts(new Response()),
  () => parts(new Response("", { status: 404 })),
  () => parts(new Response("x", { status: 299, statusText: "Fine", headers: [["Content-Type", "a/b"]] })),
  () => each([0, 101, 199, 200, 599, 600, "201", 201.9, NaN], (status) => new Response(null, { status }).status),
  () => each([201, 204, 301, 304, 418, 429, 500, 599], (status) => new Response(null, { status }).statusText),
  () => each([204, 205, 304], (status) => new Response("x", { status }).status),
  () => each([204, 304], (status) => new Response("", { status }).body),
  () => each(["a\nb", "", "é"], (statusText) => new Response(null, { statusText }).statusText),
  () => parts(new Response("b", new Response("a", { status: 201, statusText: "Made", headers: { a: "1" } }))),
  () => each([null, 5, "text"], (init) => new Response("x", init).status),
  () => { new Response().status = 500; },
  () => { class Mine extends Response {} return [new Mine("x") instanceof Response, String(new Response())]; },
);
