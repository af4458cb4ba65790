// URL and URLSearchParams. Go does the parsing.
(host, need) => {
  const { tag } = need("core");
  const names = ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];
  const PROTOCOL = 1, HOST = 4, PATHNAME = 7, SEARCH = 8;
  const scalar = (value) => `${value}`.toWellFormed();

  function unescape(text) {
    text = text.replaceAll("+", " ");
    if (!text.includes("%")) return text;
    return text.replace(/(?:%[0-9a-f]{2})+/gi, (run) => host.decode(Uint8Array.fromHex(run.replaceAll("%", "")), "utf-8", false));
  }

  const escape = (text) => encodeURIComponent(text).replace(/[!'()~]|%20/g, (c) => c === "%20" ? "+" : `%${c.charCodeAt(0).toString(16).toUpperCase()}`);

  function parseQuery(query) {
    const pairs = [];
    for (const piece of (query[0] === "?" ? query.slice(1) : query).split("&")) {
      const at = piece.indexOf("=");
      if (piece) pairs.push(at < 0 ? [unescape(piece), ""] : [unescape(piece.slice(0, at)), unescape(piece.slice(at + 1))]);
    }
    return pairs;
  }

  function pairsFrom(init) {
    if (typeof init !== "object" || init === null) return parseQuery(scalar(init));
    if (init[Symbol.iterator] === undefined) return Object.keys(init).map((name) => [scalar(name), scalar(init[name])]);
    return Array.from(init, (item) => {
      const pair = typeof item === "object" && item !== null ? [...item] : [];
      if (pair.length !== 2) throw new TypeError("Each parameter must be a pair of a name and a value.");
      return pair.map(scalar);
    });
  }

  let link, reset;

  class URLSearchParams {
    #pairs;
    #changed; // tells the URL
    constructor(init = "") { this.#pairs = pairsFrom(init); }
    static {
      link = (params, changed) => { params.#changed = changed; };
      reset = (params, query) => { params.#pairs = parseQuery(query); };
    }
    #update(pairs) {
      this.#pairs = pairs;
      this.#changed?.(this.toString());
    }
    *#walk(pick) { for (let i = 0; i < this.#pairs.length; i++) yield pick(this.#pairs[i]); }

    get size() { return this.#pairs.length; }
    get(name) {
      name = scalar(name);
      return this.#pairs.find((pair) => pair[0] === name)?.[1] ?? null;
    }
    getAll(name) {
      name = scalar(name);
      return this.#pairs.filter((pair) => pair[0] === name).map((pair) => pair[1]);
    }
    has(name, value = undefined) { return this.#pairs.some(matcher(name, value)); }
    append(name, value) {
      if (arguments.length < 2) throw new TypeError("append() needs a name and a value.");
      this.#pairs.push([scalar(name), scalar(value)]);
      this.#update(this.#pairs);
    }
    delete(name, value = undefined) {
      const matches = matcher(name, value);
      this.#update(this.#pairs.filter((pair) => !matches(pair)));
    }
    set(name, value) {
      if (arguments.length < 2) throw new TypeError("set() needs a name and a value.");
      const matches = matcher(name), first = this.#pairs.findIndex(matches);
      const pairs = this.#pairs.filter((pair, i) => i === first || !matches(pair));
      pairs[first < 0 ? pairs.length : first] = [scalar(name), scalar(value)];
      this.#update(pairs);
    }
    sort() { this.#update(this.#pairs.sort((a, b) => a[0] < b[0] ? -1 : a[0] > b[0] ? 1 : 0)); }
    forEach(callback, self = undefined) { for (const [name, value] of this.entries()) callback.call(self, value, name, this); }
    entries() { return this.#walk((pair) => pair.slice()); }
    keys() { return this.#walk((pair) => pair[0]); }
    values() { return this.#walk((pair) => pair[1]); }
    toString() { return this.#pairs.map(([name, value]) => `${escape(name)}=${escape(value)}`).join("&"); }
  }
  Object.defineProperty(URLSearchParams.prototype, Symbol.iterator, { value: URLSearchParams.prototype.entries, writable: true, configurable: true });
  tag(URLSearchParams);

  function matcher(name, value) {
    name = scalar(name);
    if (value !== undefined) value = scalar(value);
    return (pair) => pair[0] === name && (value === undefined || pair[1] === value);
  }

  const parse = (url, base) => host.parseURL(`${url}`, base === undefined ? undefined : `${base}`);

  function mustParse(url, base) {
    const parts = parse(url, base);
    if (!parts) throw new TypeError("Invalid URL string.");
    return parts;
  }

  function originOf(parts) {
    if (parts[PROTOCOL] === "blob:") {
      const inner = parse(parts[PATHNAME]);
      return inner && /^https?:$/.test(inner[PROTOCOL]) ? originOf(inner) : "null";
    }
    return /^(https?|wss?|ftp):$/.test(parts[PROTOCOL]) ? `${parts[PROTOCOL]}//${parts[HOST]}` : "null";
  }

  class URL {
    #parts;
    #params;
    constructor(url, base = undefined) { this.#parts = mustParse(url, base); }
    static {
      names.forEach((name, part) => Object.defineProperty(this.prototype, name, {
        enumerable: true,
        configurable: true,
        get() { return this.#parts[part]; },
        set(value) {
          if (part === 0) this.#parts = mustParse(value); else this.#change(part, `${value}`);
          if (this.#params && (part === 0 || part === SEARCH)) reset(this.#params, this.#parts[SEARCH]);
        },
      }));
    }
    #change(part, value) { this.#parts = host.changeURL(this.#parts[0], part, value) ?? this.#parts; }

    get origin() { return originOf(this.#parts); }
    get searchParams() {
      if (!this.#params) link(this.#params = new URLSearchParams(this.#parts[SEARCH]), (query) => this.#change(SEARCH, query));
      return this.#params;
    }
    toString() { return this.#parts[0]; }
    toJSON() { return this.#parts[0]; }
    static canParse(url, base = undefined) { return parse(url, base) !== undefined; }
    static parse(url, base = undefined) { return parse(url, base) ? new URL(url, base) : null; }
  }
  need("core").refuse(URL, "URL", ["createObjectURL", "revokeObjectURL"]);
  tag(URL);

  return { URL, URLSearchParams };
}
