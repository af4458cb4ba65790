// > GET /old?a=1 -> 301
// > GET /sale -> 301
// > GET /page -> 200
export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    const to = await env.STORE.get(`redirect:${url.pathname}`);
    return to ? Response.redirect(new URL(to + url.search, url), 301) : fetch(request);
  },
};
