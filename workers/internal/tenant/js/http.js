// Request and Response, of the Fetch standard as Cloudflare's runtime has it.
(host, need) => {
  const { kinds, bytesOf, refuse, tag, unsupported } = need("core");
  const { fieldsFrom, headersOver, find } = need("headers");
  const bodies = need("body");
  const internal = {}; // as a constructor's first argument, makes the second its state
  let stateOf, isMessage;

  // What the two classes share. A state has fields, immutable, headers and body.
  class Body {
    #state;
    constructor(state) { this.#state = state; }
    static {
      stateOf = (message) => message.#state;
      isMessage = (value) => typeof value === "object" && value !== null && #state in value;
    }
    get headers() { return this.#state.headers ??= headersOver(this.#state.fields, this.#state.immutable); }
    get body() { return this.#state.body?.asStream() ?? null; }
    get bodyUsed() { return this.#state.body?.used ?? false; }
    text() { return bodies.text(this.#state.body); }
    bytes() { return bodies.bytes(this.#state.body); }
    async json() { return JSON.parse(await bodies.text(this.#state.body)); }
    async arrayBuffer() { return (await bodies.bytes(this.#state.body)).buffer; }
    async formData() { unsupported("formData()"); }
    async blob() { unsupported("blob()"); }
  }

  // Each property that an object gets costs QuickJS dearly, so states inherit what is usual.
  const { assign, create, getPrototypeOf } = Object;
  const usualResponse = { status: 200, statusText: "", encodeBody: "automatic", url: "", redirected: false, immutable: false, body: null };
  const usualIncoming = {
    method: "GET", redirect: "manual", immutable: true, body: null,
    get fields() { return this.split ??= this.lines.split("\n"); },
    set fields(fields) { this.split = fields; },
  };

  const cloneOf = (state) => assign(create(getPrototypeOf(state)), state, { fields: state.fields.slice(), headers: undefined, body: state.body?.clone() ?? null });

  function dictionary(init) {
    if (init === undefined || init === null) return {};
    if (typeof init !== "object") throw new TypeError("The options must be an object.");
    if (!isMessage(init) && init.cf !== undefined && init.cf !== null) unsupported("The cf option");
    return init;
  }

  function absolute(url) {
    const parts = host.parseURL(`${url}`);
    if (!parts) throw new TypeError(`Invalid URL: ${url}`);
    return parts[0];
  }

  function methodOf(method) {
    method = `${method}`;
    if (!need("headers").token.test(method) || /^connect$/i.test(method)) throw new TypeError(`Invalid HTTP method string: ${method}`);
    return method.toUpperCase();
  }

  function requestState(input, init) {
    init = dictionary(init);
    const base = input instanceof Request ? stateOf(input) : { url: absolute(input), method: "GET", redirect: "follow", fields: [], body: null };
    const { method, headers, redirect, cache } = init;
    const signal = init instanceof Request ? stateOf(init).signal : init.signal;
    const state = {
      url: base.url,
      visitor: base.visitor ?? (isMessage(init) ? stateOf(init).visitor : undefined),
      method: method === undefined ? base.method : methodOf(method),
      redirect: redirect === undefined ? base.redirect : `${redirect}`,
      cache: cache === undefined ? base.cache : `${cache}`,
      signal: signal === undefined ? base.signal : signal,
      fields: headers === undefined ? base.fields.slice() : fieldsFrom(headers),
      immutable: false,
      body: null,
    };
    if (state.redirect !== "follow" && state.redirect !== "manual") {
      throw new TypeError('Invalid redirect value, must be one of "follow" or "manual".');
    }
    if (state.signal && !(state.signal instanceof need("events").AbortSignal)) throw new TypeError("The signal must be an AbortSignal.");
    if (state.cache !== undefined && state.cache !== "no-store" && state.cache !== "no-cache") unsupported(`The cache mode "${state.cache}"`);
    if (!isMessage(init) && init.integrity) unsupported("The integrity option");
    const given = isMessage(init) ? stateOf(init).body : init.body;
    if (given === null || given === undefined && !base.body) return state;
    if (state.method === "GET" || state.method === "HEAD") throw new TypeError("Request with a GET or HEAD method cannot have a body.");
    if (given === undefined) state.body = base.body.move();
    else if (!isMessage(init)) state.body = bodies.extract(given, state.fields);
    else (state.body = given).mustBeUsable(); // shared, so that either request may be the one to use it
    return state;
  }

  class Request extends Body {
    constructor(input, init = undefined) { super(input === internal ? init : requestState(input, init)); }
    get method() { return stateOf(this).method; }
    get url() { return stateOf(this).url; }
    get redirect() { return stateOf(this).redirect; }
    get cache() { return stateOf(this).cache; }
    get signal() { return stateOf(this).signal ??= new (need("events").AbortController)().signal; }
    get integrity() { return ""; }
    get keepalive() { return false; }
    clone() { return new Request(internal, cloneOf(stateOf(this))); }
  }
  refuse(Request.prototype, "request", ["cf", "fetcher"]);
  tag(Request);

  const nullBodyStatuses = [204, 205, 304];

  function responseState(body, init) {
    const state = create(usualResponse);
    state.fields = [];
    if (init !== undefined && init instanceof Response) {
      const other = stateOf(init);
      state.status = other.status;
      state.statusText = other.statusText;
      state.encodeBody = other.encodeBody;
      state.fields = other.fields.slice();
      if (other.status === 101) { // whose body is the upgraded connection
        state.body = other.body;
        return state;
      }
    } else if (init !== undefined) {
      const { status, statusText, headers, encodeBody, webSocket } = dictionary(init);
      if (webSocket) unsupported("The webSocket option");
      if (status !== undefined) state.status = Math.trunc(+status);
      if (!(state.status >= 200 && state.status <= 599)) {
        throw new RangeError("Responses may only be constructed with status codes in the range 200 to 599, inclusive.");
      }
      if (statusText !== undefined && /[\0-\x08\n-\x1f\x7f]/.test(state.statusText = `${statusText}`)) throw new TypeError("Invalid statusText");
      if (encodeBody !== undefined && (state.encodeBody = encodeBody) !== "manual" && encodeBody !== "automatic") {
        throw new TypeError(`encodeBody: unexpected value: ${encodeBody}`);
      }
      state.fields = fieldsFrom(headers);
    }
    if (state.status === 200 || !nullBodyStatuses.includes(state.status)) state.body = bodies.extract(body, state.fields);
    else if (body !== undefined && body !== null && body !== "" && bytesOf(body)?.length !== 0) {
      throw new TypeError("Response with null body status (101, 204, 205, or 304) cannot have a body.");
    }
    return state;
  }

  class Response extends Body {
    constructor(body = null, init = undefined) { super(body === internal ? init : responseState(body, init)); }
    get status() { return stateOf(this).status; }
    get statusText() { return stateOf(this).statusText; }
    get ok() { return stateOf(this).status >= 200 && stateOf(this).status < 300; }
    get url() { return stateOf(this).url; }
    get redirected() { return stateOf(this).redirected; }
    get type() { return stateOf(this).status === 0 ? "error" : "default"; }
    get webSocket() { return null; }
    clone() { return new Response(internal, cloneOf(stateOf(this))); }

    static json(value, init = undefined) {
      const text = JSON.stringify(value);
      if (text === undefined) throw new TypeError("The value cannot be written as JSON.");
      const state = responseState(null, init);
      if (nullBodyStatuses.includes(state.status)) throw new TypeError("Response with null body status (101, 204, 205, or 304) cannot have a body.");
      if (find(state.fields, "content-type") < 0) state.fields.push("content-type", "application/json");
      state.body = bodies.extract(text, state.fields);
      return new Response(internal, state);
    }

    static redirect(url, status = 302) {
      const location = absolute(url);
      if (![301, 302, 303, 307, 308].includes(+status)) throw new RangeError(`${status} is not a redirect status code. It must be one of: 301, 302, 303, 307, or 308.`);
      return new Response(internal, assign(responseState(null, { status }), { fields: ["location", location], immutable: true }));
    }

    static error() { return new Response(internal, assign(responseState(null), { status: 0, immutable: true })); }
  }
  refuse(Response.prototype, "response", ["cf"]);
  tag(Response);

  function incoming(visitor, method, url, lines, body) {
    const state = create(usualIncoming);
    state.visitor = visitor;
    state.url = url;
    state.lines = lines;
    if (method !== "GET") state.method = method;
    if (body) state.body = bodies.received(body, undefined, state.fields);
    return new Request(internal, state);
  }

  function fetched({ number, length, texts, body, data }, signal) {
    const fields = texts.slice(2);
    return new Response(internal, {
      status: number, statusText: texts[0], encodeBody: "automatic", url: texts[1], redirected: length > 0,
      fields, immutable: true, body: bodies.received(body, data, fields, signal),
    });
  }

  // respond returns a promise if the body is still being sent.
  function respond(response) {
    const { status, encodeBody, fields, body } = stateOf(response);
    if (status === 0) throw new TypeError("Response.error() cannot be sent to a visitor.");
    return bodies.send(kinds.respond, status, fields.toSpliced(0, 0, encodeBody), body).rest;
  }

  return { Request, Response, requestState, incoming, fetched, respond };
}
