// > POST / -> 200
// > = straight back
// > POST /count -> 200
// > = twelve bytes
export default {
  async fetch(request) {
    if (!request.url.endsWith("count")) return new Response(request.body);
    let size = 0;
    for await (const chunk of request.body) size += chunk.byteLength;
    return new Response(size);
  },
};
