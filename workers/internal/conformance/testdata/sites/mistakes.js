// > GET /throw -> error
// > GET /reject -> error
// > GET /nothing -> error
// > GET /string -> error
// > GET /lookalike -> error
// > GET /used -> error
// > GET /networkError -> error
// > GET /forever -> error
// > GET /stray -> 200
const cases = {
  throw() { throw null; },
  reject: () => Promise.reject(new Error("no")),
  nothing() {},
  string: () => "text",
  lookalike: () => ({ status: 200, headers: new Headers(), body: null }),
  async used() { const response = new Response("x"); await response.text(); return response; },
  networkError: () => Response.error(),
  forever: () => new Promise(() => {}),
  async stray() {
    Promise.reject(new Error("nobody waits for this"));
    await new Promise((resolve) => setTimeout(resolve, 1));
    return new Response("still here");
  },
};
export default { fetch: (request) => cases[new URL(request.url).pathname.slice(1)]() };
