// > GET /a%20b/c?d=%zz&e=é -> 200
// > Accept: text/html
// > X-Twice: 1
// > X-Twice: 2
// > X-Text: café
// > POST /form -> 200
// > Content-Type: application/x-www-form-urlencoded
// > = a=1&b=%C3%A9
// > DELETE //double -> 200
export default checks(
  ({ request }) => [request.method, request.url, request.redirect, request instanceof Request],
  ({ request }) => request.headers,
  ({ request }) => [request.body === null, request.bodyUsed, request.signal.aborted],
  ({ request }) => request.clone().arrayBuffer(),
  async ({ request }) => [await request.text(), request.bodyUsed],
  ({ request }) => request.text(),
);
