// > GET / -> 200
// > Accept-Encoding: gzip
export default {
  fetch: () => new Response("tea ".repeat(1000), { headers: { "Content-Encoding": "gzip" } }),
};
