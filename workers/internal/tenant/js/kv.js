// A key-value binding that can only be read.
(host, need) => {
  const { kinds, answerTo, tag, unsupported } = need("core");
  const MAX_KEY = 512, MAX_BULK = 100, MAX_LISTING = 1000;

  function keyOf(key) {
    key = `${key}`;
    if (key === "") throw new TypeError("Key name cannot be empty.");
    if (key === "." || key === "..") throw new TypeError(`"${key}" is not allowed as a key name.`);
    if (key.length > MAX_KEY || host.encode(key).byteLength > MAX_KEY) throw new Error(`KV GET failed: a key has more than ${MAX_KEY} bytes.`);
    return key;
  }

  const text = (data) => host.decode(new Uint8Array(data), "utf-8", false);
  const readers = {
    __proto__: null,
    text,
    json: (data) => JSON.parse(text(data)),
    arrayBuffer: (data) => data,
    stream: (data) => need("transfer").streamOf(new Uint8Array(data)),
  };

  class KVNamespace {
    #name;
    constructor(name) { this.#name = name; }

    async get(key, options = undefined) {
      const read = readers[(typeof options === "string" ? options : options?.type) ?? "text"];
      if (!read) throw new TypeError('Unknown response type. Possible types are "text", "arrayBuffer", "json", and "stream".');
      if (Array.isArray(key)) {
        if (key === "." || key === "..") throw new TypeError(`"${key}" is not allowed as a key name.`);
    if (key.length > MAX_BULK) throw new Error(`KV GET failed: one call can read at most ${MAX_BULK} keys.`);
        return new Map(await Promise.all(key.map(async (one) => [one, await this.get(`${one}`, options)])));
      }
      const { number, data } = await answerTo(host.send(kinds.get, 0, 0, 0, [this.#name, keyOf(key)]));
      return number ? read(data ?? new ArrayBuffer(0)) : null;
    }

    async getWithMetadata(key, options = undefined) {
      const wrap = (value) => ({ value, metadata: null, cacheStatus: null });
      const found = await this.get(key, options);
      return Array.isArray(key) ? new Map([...found].map(([one, value]) => [one, wrap(value)])) : wrap(found);
    }

    async list(options = undefined) {
      const cursor = `${options?.cursor || ""}`;
      if (cursor.length % 2 || /[^0-9a-f]/.test(cursor)) throw new Error("KV LIST failed: the cursor is not one that list() gave.");
      const after = host.decode(Uint8Array.fromHex(cursor), "utf-8", false);
      const { number, texts } = await answerTo(host.send(kinds.list, +options?.limit || MAX_LISTING, 0, 0, [this.#name, `${options?.prefix ?? ""}`, after]));
      const page = { keys: texts.map((name) => ({ name })), list_complete: number === 1, cacheStatus: null };
      if (!page.list_complete) page.cursor = new Uint8Array(host.encode(texts.at(-1))).toHex();
      return page;
    }

    async put() { unsupported(`${this.#name}.put(), on a read-only binding,`); }
    async delete() { unsupported(`${this.#name}.delete(), on a read-only binding,`); }
  }
  tag(KVNamespace);

  return { KVNamespace };
}
