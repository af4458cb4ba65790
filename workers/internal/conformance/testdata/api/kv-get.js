export default checks(
  ({ env }) => each(["greeting", "empty", "missing", "with space/and?more", "ключ", "binary"], (key) => env.STORE.get(key)),
  ({ env }) => each(["text", "json", { type: "json" }, { cacheTtl: 60 }, "arrayBuffer", "other"], (type) => env.STORE.get("flags", type)),
  ({ env }) => each(["json", "arrayBuffer", "stream"], (type) => env.STORE.get("missing", type)),
  ({ env }) => env.STORE.get("greeting", "json"),
  async ({ env }) => new Response(await env.STORE.get("binary", "stream")).bytes(),
  ({ env }) => each(["greeting", "missing"], (key) => env.STORE.getWithMetadata(key)),
  ({ env }) => each(["", ".", ".."], (key) => env.STORE.get(key)),
);
