const sent = (input, init) => fetch(input, init).then((r) => r.json());
export default checks(
  () => sent("http://shop.example/a b?c=é#d"),
  () => sent(new URL("http://other.example/x"), { headers: [["A", "1"], ["a", "2"], ["X-Text", "é"]] }),
  ({ env }) => sent(env.REMOTE + "/x?y", { method: "DELETE", headers: { "user-agent": "mine" } }),
  ({ env }) => sent(env.REMOTE),
  () => sent(new Request("http://shop.example/", { method: "PUT", body: "first" }), { body: "second" }),
  () => sent("http://shop.example/", { headers: { host: "other.example" } }),
  () => sent("http://shop.example/a%2Fb/[c]|d?e=%zz"),
  () => each(["/relative", "ftp://shop.example/", "", undefined], fetch),
  () => fetch("http://shop.example/", { body: "x" }),
);
