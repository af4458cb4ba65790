// The shop's page is the same for everyone, so the cache keeps it. This adds what is not.
export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    if (url.pathname !== "/bucket") return fetch(request);

    const typed = url.searchParams.get("postcode");
    if (typed !== null) {
      const cookie = `postcode=${typed.toUpperCase().replace(/[^A-Z0-9]/g, "").slice(0, 8)}; Path=/`;
      return new Response(null, { status: 303, headers: { "Location": "/bucket", "Set-Cookie": cookie } });
    }

    const page = await fetch(url);
    const area = /(?:^|;\s*)postcode=([A-Z]{1,2})/.exec(request.headers.get("Cookie") ?? "")?.[1];
    if (!area || !page.ok) return page;

    const days = Number((await env.DAYS.get(area)) ?? env.USUAL_DAYS);
    const date = new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);
    const headers = new Headers(page.headers);
    headers.delete("Content-Length");
    headers.set("Cache-Control", "private, no-cache");
    return new Response((await page.text()).replace("Give your postcode for a delivery date.", `Delivery on ${date}.`), { headers });
  },
};
