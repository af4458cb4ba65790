// The body of a request or a response. Its content is a string, bytes, or a Held that the supervisor
// keeps. It becomes a stream only if the script asks, and even then passes untouched until it is read.
(host, need) => {
  const { kinds, bytesOf } = need("core");
  const INLINE = -1, MAX_CHUNK = 65536;

  class Held {
    constructor(id, fields, signal) {
      this.id = id;
      this.fields = fields; // of the message that it came with
      this.signal = signal; // of the fetch that it answers
      this.owner = host.owner();
    }
    // length is -1 if it is not known.
    get length() {
      const { find } = need("headers"), at = find(this.fields, "content-length"), text = this.fields[at + 1];
      return at >= 0 && /^\d{1,15}$/.test(text) && find(this.fields, "content-encoding") < 0 ? +text : -1;
    }
    checkedID() {
      this.signal?.throwIfAborted();
      if (this.owner !== host.owner()) throw new Error("Cannot perform I/O on behalf of a different request.");
      return this.id;
    }
  }

  class Body {
    constructor(content, stream) {
      this.content = content;
      this.taken = false;
      if (stream) this.stream = stream;
    }

    get used() { return this.stream ? need("readable").stateOf(this.stream).disturbed : this.taken; }

    asStream() {
      if (!this.stream) {
        this.stream = need("transfer").streamOf(this.content);
        if (this.taken) need("readable").claim(this.stream);
      }
      return this.stream;
    }

    mustBeUsable() {
      if (this.used) throw new TypeError("Body has already been used. It can only be used once. Use tee() first if you need to read it twice.");
      if (this.stream?.locked) throw new TypeError("This ReadableStream is currently locked to a reader.");
    }

    // take uses the body up, and returns its content, or else a reader.
    take() {
      if (this.taken || this.stream) this.mustBeUsable();
      this.taken = true;
      return this.stream ? need("readable").claim(this.stream) : this.content;
    }

    // move uses the body up, and returns another with the same bytes.
    move() {
      const content = this.take();
      if (content instanceof Held || typeof content === "string" || content instanceof Uint8Array) return new Body(content);
      return new Body(undefined, need("transfer").streamOf(content));
    }

    clone() {
      this.mustBeUsable();
      if (this.content !== undefined && !(this.content instanceof Held)) return new Body(this.content);
      const [mine, theirs] = this.asStream().tee();
      this.content = undefined;
      this.stream = mine;
      return new Body(undefined, theirs);
    }
  }

  // extract makes a Body of what a script gave, and adds the type that goes with it.
  function extract(init, fields) {
    if (init === undefined || init === null) return null;
    let type = "text/plain;charset=UTF-8";
    if (typeof init === "object") {
      const bytes = bytesOf(init);
      if (bytes) return new Body(bytes.slice());
      const kind = init[Symbol.toStringTag];
      if (kind === "ReadableStream") {
        const body = new Body(undefined, init);
        if (body.used) throw new TypeError("This ReadableStream is disturbed (has already been read from), and cannot be used as a body.");
        body.mustBeUsable();
        return body;
      }
      if (kind === "URLSearchParams") type = "application/x-www-form-urlencoded;charset=UTF-8";
    }
    if (!fields.length || need("headers").find(fields, "content-type") < 0) fields.push("content-type", type);
    return new Body(`${init}`);
  }

  // received makes a Body of a message's fields.
  function received(id, data, fields, signal) {
    if (id === 0) return null;
    return new Body(id === INLINE ? new Uint8Array(data ?? 0) : new Held(id, fields, signal));
  }

  const encode = (text) => new Uint8Array(host.encode(text));

  async function bytes(body) {
    const content = body ? body.take() : "";
    if (typeof content === "string") return encode(content);
    return content instanceof Uint8Array ? content.slice() : need("transfer").collect(content);
  }

  async function text(body) {
    const whole = host.decode(await bytes(body), "utf-8", false);
    return whole.charCodeAt(0) === 0xFEFF ? whole.slice(1) : whole;
  }

  // send sends a message with a body. It returns the message's ID, and a promise if more is to follow.
  function send(kind, number, texts, body) {
    if (!body) return { id: host.send(kind, number, 0, 0, texts) };
    let content = body.take();
    if (typeof content !== "string" && content instanceof Held) return { id: host.send(kind, number, content.checkedID(), 0, texts) };
    if (typeof content === "string" && content.length * 3 > MAX_CHUNK) content = encode(content);
    if (typeof content === "string" || content instanceof Uint8Array && content.length <= MAX_CHUNK) {
      return { id: host.send(kind, number, INLINE, 0, texts, content) };
    }
    return need("transfer").sendInPieces(kind, number, texts, content, kind === kinds.respond);
  }

  return { Held, MAX_CHUNK, extract, received, encode, bytes, text, send };
}
