const parts = async (r) => [r.status, r.statusText, r.headers, await r.text()];
export default checks(
  () => parts(Response.json({ a: [1, "é", null], b: undefined })),
  () => parts(Response.json("x", { status: 201, headers: { "content-type": "application/problem+json" } })),
  () => each([null, 1n, { toJSON: () => 1 }], (value) => Response.json(value).text()),
  () => Response.json(1, { status: 204 }),
  () => parts(Response.redirect("http://shop.example/a b")),
  () => parts(Response.redirect(new URL("https://other.example"), 308)),
  () => each([200, 300, 301, 303, 304, 307], (status) => Response.redirect("http://shop.example/", status).status),
  () => Response.redirect("/relative"),
  () => { const r = Response.error(); return [r.status, r.type, r.ok, r.body, r.statusText]; },
);
