// > GET /page -> 200
// > GET /gzip -> 200
// > Accept-Encoding: gzip
// > GET /status/304 -> 304
export default {
  async fetch(request) {
    const upstream = await fetch(request);
    const response = new Response(upstream.body, upstream);
    response.headers.set("Content-Security-Policy", "default-src 'self'");
    response.headers.append("Cache-Control", "public");
    response.headers.append("Set-Cookie", "c=3; HttpOnly");
    response.headers.delete("X-Powered-By");
    return response;
  },
};
