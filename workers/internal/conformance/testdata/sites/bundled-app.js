// > GET /hello/zo%C3%AB -> 200
// > GET /hello/again -> 200
// > GET /other -> 404
const greeting = await Promise.resolve("Hello");
var App = class {
  #routes = [];
  served = 0;
  get(pattern, handler) {
    this.#routes.push([new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`), handler]);
    return this;
  }
  fetch = (request) => {
    for (const [pattern, handler] of this.#routes) {
      const match = pattern.exec(new URL(request.url).pathname);
      if (match) return handler(match.groups, ++this.served);
    }
    return new Response("Not found", { status: 404 });
  };
};
var app = new App().get("/hello/:name", ({ name }, count) => new Response(`${greeting}, ${decodeURIComponent(name)} (${count})`));
export { app as default };
