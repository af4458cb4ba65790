// > POST /items -> 201
// > = {"name":"théière"}
// > POST /items -> 400
// > = {"name":
// > GET /items/0 -> 200
// > GET /items/7 -> 404
// > PATCH /items -> 405
const items = [];
export default {
  async fetch(request) {
    const id = new URL(request.url).pathname.split("/")[2];
    if (request.method === "GET") return items[id] ? Response.json(items[id]) : Response.json({ error: "not found" }, { status: 404 });
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { Allow: "GET, POST" } });
    try {
      return Response.json({ id: items.push(await request.json()) - 1 }, { status: 201 });
    } catch (error) {
      return Response.json({ error: error.name }, { status: 400 });
    }
  },
};
