// > GET /page -> 200
// > Cookie: theme=dark; postcode=ZE1%200AA
// > GET /page -> 200
// > GET /gzip -> 200
// > Accept-Encoding: gzip
export default {
  async fetch(request) {
    const postcode = decodeURIComponent(request.headers.get("cookie")?.match(/(?:^|; )postcode=([^;]*)/)?.[1] ?? "");
    const date = new Date("2030-02-27");
    date.setUTCDate(date.getUTCDate() + (postcode.startsWith("ZE") ? 4 : 1));
    const page = await fetch(request);
    return new Response((await page.text()).replace("<!--delivery-->", date.toDateString()), page);
  },
};
