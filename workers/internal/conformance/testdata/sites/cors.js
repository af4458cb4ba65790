// > OPTIONS /api -> 204
// > Origin: https://app.example
// > Access-Control-Request-Headers: content-type
// > GET /api -> 200
// > Origin: https://app.example
// > GET /api -> 403
export default {
  async fetch(request) {
    const origin = request.headers.get("Origin");
    if (origin !== "https://app.example") return new Response(null, { status: 403 });
    const cors = { "Access-Control-Allow-Origin": origin, Vary: "Origin" };
    if (request.method === "OPTIONS") {
      return new Response(null, { status: 204, headers: { ...cors, "Access-Control-Allow-Headers": request.headers.get("Access-Control-Request-Headers") } });
    }
    const response = await fetch(request);
    return new Response(response.body, { status: response.status, headers: { ...Object.fromEntries(response.headers), ...cors } });
  },
};
