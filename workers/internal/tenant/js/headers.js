// Headers, of the Fetch standard.
(host, need) => {
  const { tag } = need("core");
  const token = /^[!#$%&'*+.^_`|~0-9a-z-]+$/i;
  const suspect = /[\0\r\n]|^[ \t]|[ \t]$/;
  const isSpace = (c) => c === " " || c === "\t" || c === "\r" || c === "\n";

  function nameOf(name) {
    name = `${name}`;
    if (!token.test(name)) throw new TypeError("Invalid header name.");
    return name.toLowerCase();
  }

  function valueOf(value) {
    value = `${value}`;
    if (!suspect.test(value)) return value;
    let start = 0, end = value.length;
    while (start < end && isSpace(value[start])) start++;
    while (start < end && isSpace(value[end - 1])) end--;
    value = value.slice(start, end);
    if (suspect.test(value)) throw new TypeError("Invalid header value.");
    return value;
  }

  // fieldsFrom returns a new list of lower-case names and values in turn.
  function fieldsFrom(init) {
    if (init === undefined) return [];
    if (init === null || typeof init !== "object") throw new TypeError("Headers are made from an object or a list of pairs.");
    if (isHeaders(init)) return fieldsOf(init).slice();
    const fields = [];
    if (init[Symbol.iterator] === undefined) {
      for (const name of Object.keys(init)) fields.push(nameOf(name), valueOf(init[name]));
      return fields;
    }
    for (const item of init) {
      const pair = typeof item === "object" && item !== null ? [...item] : [];
      if (pair.length !== 2) throw new TypeError("Each header must be a pair of a name and a value.");
      fields.push(nameOf(pair[0]), valueOf(pair[1]));
    }
    return fields;
  }

  function find(fields, name, from = 0) {
    let i = fields.indexOf(name, from);
    while (i > 0 && i & 1) i = fields.indexOf(name, i + 1);
    return i;
  }

  function valuesOf(fields, name) {
    const values = [];
    for (let i = find(fields, name); i >= 0; i = find(fields, name, i + 2)) values.push(fields[i + 1]);
    return values;
  }

  function remove(fields, name) {
    for (let i = find(fields, name); i >= 0; i = find(fields, name, i)) fields.splice(i, 2);
  }

  let isHeaders, fieldsOf, headersOver;

  class Headers {
    #fields;
    #immutable = false;

    constructor(init = undefined) { this.#fields = fieldsFrom(init); }

    static {
      isHeaders = (value) => #fields in value;
      fieldsOf = (headers) => headers.#fields;
      // headersOver returns Headers that share a list with their request or response.
      headersOver = (fields, immutable) => {
        const headers = new Headers();
        headers.#fields = fields;
        headers.#immutable = immutable;
        return headers;
      };
    }

    #changeable() {
      if (this.#immutable) throw new TypeError("Can't modify immutable headers.");
      return this.#fields;
    }

    #sorted() {
      const fields = this.#fields, byName = { __proto__: null }, pairs = [];
      for (let i = 0; i < fields.length; i += 2) (byName[fields[i]] ??= []).push(fields[i + 1]);
      for (const name of Object.keys(byName).sort()) {
        const values = byName[name];
        if (name === "set-cookie") for (const value of values) pairs.push([name, value]);
        else pairs.push([name, values.join(", ")]);
      }
      return pairs;
    }

    get(name) {
      const values = valuesOf(this.#fields, nameOf(name));
      return values.length ? values.join(", ") : null;
    }
    getSetCookie() { return valuesOf(this.#fields, "set-cookie"); }
    getAll(name) {
      if (nameOf(name) !== "set-cookie") throw new TypeError('getAll() can only be used with the header name "Set-Cookie".');
      return this.getSetCookie();
    }
    has(name) { return find(this.#fields, nameOf(name)) >= 0; }
    append(name, value) {
      if (arguments.length < 2) throw new TypeError("append() needs a name and a value.");
      this.#changeable().push(nameOf(name), valueOf(value));
    }
    delete(name) { remove(this.#changeable(), nameOf(name)); }
    set(name, value) {
      if (arguments.length < 2) throw new TypeError("set() needs a name and a value.");
      const fields = this.#changeable();
      name = nameOf(name);
      value = valueOf(value);
      remove(fields, name);
      fields.push(name, value);
    }
    forEach(callback, self = undefined) { for (const [name, value] of this.#sorted()) callback.call(self, value, name, this); }
    entries() { return this.#sorted().values(); }
    keys() { return this.#sorted().map((pair) => pair[0]).values(); }
    values() { return this.#sorted().map((pair) => pair[1]).values(); }
  }
  Object.defineProperty(Headers.prototype, Symbol.iterator, { value: Headers.prototype.entries, writable: true, configurable: true });
  tag(Headers);

  return { Headers, fieldsFrom, headersOver, find, token };
}
