export default checks(
  () => { const h = new Headers(); h.append("A", "1"); h.append("a", "2"); return [h.get("A"), h.has("a"), h.get("b"), h.has("b")]; },
  () => { const h = new Headers([["a", "1"], ["a", "2"]]); h.set("A", "3"); return h; },
  () => { const h = new Headers({ a: "1", b: "2" }); return [h.delete("A"), h.delete("c"), h]; },
  () => { const h = new Headers(); h.append("cookie", "a=1"); h.append("cookie", "b=2"); return h.get("cookie"); },
  () => each([" a ", "\ta\t", "\r\na\n", "a  b", "", "é", "€", "a\x7fb", "a\x01b"], (value) => new Headers({ x: value }).get("x")),
  () => each(["a\nb", "a\rb", "a\0b"], (value) => new Headers().set("x", value)),
  () => each(["a b", "a:", "(a)", "!#$%&'*+-.^_`|~"], (name) => new Headers().set(name, "x")),
  () => new Headers().set("a"),
  () => new Headers().set("a", Symbol()),
);
