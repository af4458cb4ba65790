// The part that every tenant has: the way in from Go, calls out, the clock and the list of globals.
(host) => {
  // The numbers of package wire.
  const kinds = { respond: 35, discard: 40, end: 41, fetch: 43, read: 44, write: 45, get: 46, list: 47 };
  const EXCEPTION = 1, EXCEPTION_TO_PASS = 2, NO_RESPONSE = 3;
  const REPLIED = 0, REJECTED = 1;
  const WARNING_LEVEL = 4, ERROR_LEVEL = 8;

  const parts = { __proto__: null };
  const need = (name) => parts[name] ??= host.part(name)(host, need);
  const waiting = new Map(); // by the ID of a call or a timer

  const unsupported = (what) => { throw new TypeError(`${what} is not supported`); };

  // refuse gives an object members that say what they are, where undefined would not.
  function refuse(object, owner, names) {
    for (const name of names) {
      Object.defineProperty(object, name, {
        configurable: true,
        get: () => unsupported(`${owner}.${name}`),
        set(value) { Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true }); },
      });
    }
  }

  const tag = (type) => Object.defineProperty(type.prototype, Symbol.toStringTag, { value: type.name, configurable: true });

  // A plain object would be logged as [object Object].
  function describable(thrown) {
    try {
      return thrown?.toString === Object.prototype.toString ? need("console").format([thrown]) : thrown;
    } catch {
      return thrown;
    }
  }

  const report = (what, error) => host.log(ERROR_LEVEL, `${what} ${String(describable(error))}`, error?.stack);

  // answerTo waits for what host.send began.
  const answerTo = (id) => new Promise((resolve, reject) => {
    if (id) waiting.set(id, (outcome, reply) => outcome === REPLIED ? resolve(reply) : reject(new Error(reply.texts[0])));
  });

  function settle(id, outcome, texts, data, number, body, length) {
    const then = waiting.get(id);
    waiting.delete(id);
    then?.(outcome, { texts, data, number, body, length });
  }

  // after calls back once, unless the request ends first, and returns a way to prevent it.
  function after(delay, callback, dropped) {
    const id = host.timer(+delay);
    if (id) waiting.set(id, (outcome) => outcome === REPLIED ? callback() : dropped?.());
    return () => {
      host.cancel(id);
      waiting.delete(id);
    };
  }

  // bytesOf returns a view of the same memory, or undefined.
  function bytesOf(value) {
    if (value instanceof Uint8Array) return value;
    if (value instanceof ArrayBuffer) return new Uint8Array(value);
    if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  }

  parts.core = { kinds, answerTo, after, bytesOf, refuse, report, tag, unsupported };

  const define = (object, name, value) => Object.defineProperty(object, name, { value, writable: true, configurable: true });

  // The clock moves only between turns, and there is no shared memory to build another from.
  const RealDate = Date, { construct } = Reflect, { now } = host;
  const FrozenDate = function Date(...args) {
    return new.target ? construct(RealDate, args.length ? args : [now()], new.target) : new RealDate(now()).toString();
  };
  Object.defineProperties(FrozenDate, { prototype: { value: RealDate.prototype, writable: false }, length: { value: 7 } });
  define(FrozenDate, "now", () => now());
  define(FrozenDate, "parse", RealDate.parse);
  define(FrozenDate, "UTC", RealDate.UTC);
  define(RealDate.prototype, "constructor", FrozenDate);
  define(globalThis, "Date", FrozenDate);
  define(globalThis, "self", globalThis);
  delete globalThis.SharedArrayBuffer;
  delete globalThis.Atomics;

  // QuickJS knows no locales, and would ignore the one that a script asks for.
  const needsIntl = (what) => unsupported(`${what}, which needs Intl,`);
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) define(RealDate.prototype, name, () => needsIntl(name));
  for (const type of [Number, BigInt]) define(type.prototype, "toLocaleString", () => needsIntl("toLocaleString"));
  const { localeCompare } = String.prototype;
  define(String.prototype, "localeCompare", function (other, locale = undefined, options = undefined) {
    if (locale !== undefined || options !== undefined) needsIntl("localeCompare with a locale or options");
    // Letters before their case, and lower case first, which is right for unaccented words.
    return localeCompare.call(`${this}`.toLowerCase(), `${other}`.toLowerCase()) || localeCompare.call(`${other}`, this);
  });

  define(Error, "captureStackTrace", (error) => { define(error, "stack", new Error().stack); });
  define(Array, "fromAsync", async (items, map = (item) => item) => {
    const all = [];
    for await (const item of items[Symbol.asyncIterator] ? items : Array.from(items)) all.push(await map(item, all.length));
    return all;
  });

  const globals = {
    headers: "Headers",
    http: "Request Response",
    fetch: "fetch",
    url: "URL URLSearchParams",
    text: "TextEncoder TextDecoder atob btoa",
    timers: "setTimeout clearTimeout setInterval clearInterval queueMicrotask scheduler performance",
    console: "console",
    crypto: "crypto CryptoKey",
    exception: "DOMException",
    events: "Event EventTarget AbortController AbortSignal",
    readable: "ReadableStream ReadableStreamDefaultReader",
    writable: "WritableStream WritableStreamDefaultWriter",
    transform: "TransformStream IdentityTransformStream FixedLengthStream TextEncoderStream TextDecoderStream CountQueuingStrategy ByteLengthQueuingStrategy",
    clone: "structuredClone",
  };
  for (const part in globals) {
    for (const name of globals[part].split(" ")) {
      const set = (value) => define(globalThis, name, value)[name];
      Object.defineProperty(globalThis, name, { configurable: true, get: () => set(need(part)[name]), set });
    }
  }

  let handler, passes;
  const env = {};

  class ExecutionContext {
    #id;
    #passes = false;
    constructor(id) { this.#id = id; }
    static { passes = (ctx) => ctx.#passes; }
    passThroughOnException() { this.#passes = true; }
    waitUntil(promise) {
      const id = this.#id;
      host.hold(id, true);
      Promise.resolve(promise).catch((error) => report("Uncaught (in waitUntil)", error)).finally(() => host.hold(id, false));
    }
  }

  refuse(ExecutionContext.prototype, "ctx", ["props", "exports", "abort"]);

  function start(exports, variables, stores) {
    handler = exports.default;
    if (typeof handler?.fetch !== "function") {
      throw new TypeError("the script has no fetch handler: it needs `export default { fetch(request, env, ctx) {…} }`");
    }
    for (const name of ["scheduled", "queue", "email", "tail"]) {
      if (name in handler) host.log(WARNING_LEVEL, `the ${name} handler is not supported, and will never be called`);
    }
    const bind = (name, value) => Object.defineProperty(env, name, { value, writable: true, enumerable: true, configurable: true });
    for (let i = 0; i < variables.length; i += 2) bind(variables[i], variables[i + 1]);
    for (const name of stores) bind(name, new (need("kv").KVNamespace)(name));
  }

  let newest; // the context of the request that begin was last called for

  // begin returns what the handler does. Go then runs the promise jobs, and calls answer.
  function begin(id, method, url, lines, body) {
    newest = new ExecutionContext(id);
    try {
      return handler.fetch(parts.http.incoming(id, method, url, lines, body), env, newest);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  const fail = (id, ctx, cause, error) => host.fail(id, passes(ctx) ? EXCEPTION_TO_PASS : cause, describable(error));

  // answer gets the value of a promise that is already fulfilled, which spares most requests a wait.
  function answer(id, outcome, ctx = newest, awaited = false) {
    host.resume(id); // whatever the script has done to promises, the answer goes to who asked
    try {
      if (outcome instanceof parts.http.Response) {
        const sending = parts.http.respond(outcome);
        if (sending) sending.then(() => host.responded(id)); else host.responded(id);
      } else if (awaited) {
        fail(id, ctx, NO_RESPONSE, new TypeError("the fetch handler did not return a Response"));
      } else {
        Promise.resolve(outcome).then((value) => answer(id, value, ctx, true), (error) => fail(id, ctx, EXCEPTION, error));
      }
    } catch (error) {
      fail(id, ctx, EXCEPTION, error);
    }
  }

  need("http");
  return { start, begin, answer, settle };
}
