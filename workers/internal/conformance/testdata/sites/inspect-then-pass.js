// > POST /comments -> 200
// > = text=lovely+teapot
// > POST /comments -> 422
// > = text=cheap+pills
export default {
  async fetch(request) {
    const form = new URLSearchParams(await request.clone().text());
    return form.get("text").includes("pills") ? new Response("No.", { status: 422 }) : fetch(request);
  },
};
