// > GET /page -> 200
// > GET /page -> 304
// > If-None-Match: *
export default {
  async fetch(request) {
    const page = await fetch(request.url);
    const digest = await crypto.subtle.digest("SHA-1", await page.clone().arrayBuffer());
    const etag = `"${[...new Uint8Array(digest)].map((b) => b.toString(16).padStart(2, "0")).join("")}"`;
    if ([etag, "*"].includes(request.headers.get("If-None-Match"))) return new Response(null, { status: 304, headers: { etag } });
    return new Response(page.body, { headers: { etag } });
  },
};
