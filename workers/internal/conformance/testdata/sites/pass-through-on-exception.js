// > GET /page -> 200
// > GET /later?a=1 -> 200
// > X-Kept: 1
// > GET /status/404 -> 404
// > GET /unguarded -> error
export default {
  async fetch(request, env, ctx) {
    if (!request.url.endsWith("unguarded")) ctx.passThroughOnException();
    if (request.url.includes("later")) await new Promise((resolve) => setTimeout(resolve, 1));
    throw new Error("a bug");
  },
};
