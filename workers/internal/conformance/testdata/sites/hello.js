// > GET / -> 200
// > HEAD / -> 200
export default {
  fetch() {
    return new Response("Hello, wörld!");
  },
};
