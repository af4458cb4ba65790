// > POST /api/orders?draft -> 200
// > Cookie: private=1
// > Content-Type: application/json
// > = {"teapots":2}
// > GET /api/orders -> 200
export default {
  fetch(request, env) {
    const { pathname, search } = new URL(request.url);
    const outgoing = new Request(env.REMOTE + pathname.replace("/api", "/v2") + search, request);
    outgoing.headers.set("Authorization", `Bearer ${env.TOKEN}`);
    outgoing.headers.delete("Cookie");
    return fetch(outgoing);
  },
};
