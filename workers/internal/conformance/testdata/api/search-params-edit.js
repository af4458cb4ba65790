const sample = () => new URLSearchParams("b=1&a=2&b=3&c=");
const after = (change) => { const p = sample(); change(p); return String(p); };
export default checks(
  () => [sample().get("b"), sample().get("c"), sample().get("z"), sample().getAll("b"), sample().size],
  () => [sample().has("b"), sample().has("b", "3"), sample().has("b", 2), sample().has("b", undefined)],
  () => [after((p) => p.set("b", "x")), after((p) => p.set("z", null)), after((p) => p.append("a", undefined))],
  () => [after((p) => p.delete("b")), after((p) => p.delete("b", "3")), after((p) => p.sort())],
  () => { const p = new URLSearchParams("\uffff&😀&Z&a"); p.sort(); return p.keys(); },
  () => [sample().keys(), sample().values(), sample().entries()],
  () => { const seen = []; sample().forEach((value, name) => seen.push(name + value)); return seen; },
  () => after((p) => { for (const [name] of p) p.delete(name); }),
  () => sample().append("a"),
  () => { const u = new URL("http://a/?x=a%20b~#h"), p = u.searchParams, before = u.href; p.append("y", "1"); return [before, u.href, p === u.searchParams]; },
  () => { const u = new URL("http://a/?x=1"), p = u.searchParams; u.search = "y=2"; const first = [...p]; u.href = "http://b/?z"; return [first, p]; },
  () => { const u = new URL("http://a/?x=1"); u.searchParams.delete("x"); return u.href; },
  () => new URL("http://a/??x=1").searchParams,
);
