// > GET /pixel -> 200
// > GET /large -> 200
// > GET /text -> 200
export default {
  fetch(request) {
    if (request.url.endsWith("pixel")) return new Response(Uint8Array.from({ length: 256 }, (_, i) => i), { headers: { "X-Name": "thé" } });
    return new Response(request.url.endsWith("large") ? new Uint8Array(1 << 20).fill(200).buffer : "€".repeat(200000));
  },
};
