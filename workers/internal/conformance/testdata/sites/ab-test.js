// > GET /offer -> 200
// > Cookie: group=b
// > GET /offer?utm_source=mail&z=1&a=2 -> 200
export default {
  async fetch(request) {
    const known = /group=(\w)/.exec(request.headers.get("Cookie"))?.[1];
    const url = new URL(request.url);
    url.pathname = `/${known ?? "a"}${url.pathname}`;
    for (const name of [...url.searchParams.keys()]) if (name.startsWith("utm_")) url.searchParams.delete(name);
    url.searchParams.sort();
    let response = await fetch(url, request);
    if (!known) {
      response = new Response(response.body, response);
      response.headers.append("Set-Cookie", "group=a; Path=/");
    }
    return response;
  },
};
