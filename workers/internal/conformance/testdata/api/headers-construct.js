export default checks(
  () => new Headers(),
  () => new Headers({ B: "2", a: 1, c: null, d: undefined }),
  () => new Headers([["a", "1"], ["A", "2"], ["b", ""]]),
  () => new Headers(new Map([["x", "y"]])),
  () => new Headers(new Headers({ a: "1" })),
  () => new Headers((function* () { yield ["a", "1"]; })()),
  () => each([[["a"]], [["a", "b", "c"]], ["ab"], "text", 5, null], (init) => new Headers(init)),
  () => { const a = new Headers({ a: "1" }), b = new Headers(a); b.set("a", "2"); return [a, b]; },
  () => new Headers([["__proto__", "x"], ["constructor", "y"]]),
  () => Headers(),
);
