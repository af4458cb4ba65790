const sample = () => new Headers([["b", "2"], ["Set-Cookie", "x=1, y"], ["a", "1"], ["set-cookie", "z=2"], ["B", "3"]]);
export default checks(
  () => [sample().keys(), sample().values(), sample().entries()],
  () => Object.fromEntries(sample()),
  () => [sample().getSetCookie(), sample().get("set-cookie"), new Headers().getSetCookie()],
  () => each(["Set-Cookie", "b"], (name) => sample().getAll(name)),
  () => { const h = sample(), seen = []; h.forEach(function (value, name, all) { seen.push([name, value, all === h, this.n]); }, { n: 1 }); return seen; },
  () => { const h = sample(); for (const [name] of h) h.delete(name); return h; },
  () => { const i = new Headers({ a: "1" }).entries(); return [i.next(), i.next().done, i[Symbol.iterator]() === i]; },
  () => new Headers(sample()).getSetCookie(),
  () => [JSON.stringify(sample()), Object.keys(sample()), String(sample())],
  () => sample().forEach(5),
);
