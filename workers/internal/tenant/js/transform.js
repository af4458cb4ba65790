// TransformStream, and the ready-made ones.
(host, need) => {
  const { bytesOf, tag, unsupported } = need("core");
  const { deferred, invoke, mustBeMethods } = need("queue");
  const { ReadableStream, stateOf: readableState } = need("readable");
  const { WritableStream, stateOf: writableState } = need("writable");

  class TransformStream {
    #readable;
    #writable;

    constructor(transformer = undefined, writableStrategy = undefined, readableStrategy = undefined) {
      mustBeMethods(transformer ??= {}, ["transform", "flush", "cancel"]);
      if (transformer.readableType !== undefined || transformer.writableType !== undefined) unsupported("A TransformStream with a type");
      const started = deferred();
      let wanted = deferred(); // resolved while the readable side wants more
      const stopWriting = (error) => {
        into.fail(error);
        wanted.resolve();
      };
      const fail = (error) => {
        out.fail(error);
        stopWriting(error);
      };
      const orFail = (promise) => promise.catch((error) => {
        fail(error);
        throw error;
      });
      let blocked = true;
      const controller = {
        get desiredSize() { return out.controller.desiredSize; },
        enqueue(chunk = undefined) {
          out.enqueue(chunk);
          if (!blocked && !out.wanting) {
            blocked = true;
            wanted = deferred();
          }
        },
        error: (error = undefined) => fail(error),
        terminate() {
          if (out.open) out.close();
          stopWriting(new TypeError("The TransformStream has been terminated."));
        },
      };
      this.#writable = new WritableStream({
        start: () => started.promise,
        async write(chunk) {
          if (blocked) await wanted.promise;
          if (into.state === "errored") throw into.error;
          if (transformer.transform) await orFail(invoke(transformer, "transform", chunk, controller));
          else controller.enqueue(chunk);
        },
        async close() {
          await orFail(invoke(transformer, "flush", controller));
          if (out.state === "errored") throw out.error;
          if (out.open) out.close();
        },
        abort: (reason) => invoke(transformer, "cancel", reason).finally(() => out.fail(reason)),
      }, writableStrategy);
      this.#readable = new ReadableStream({
        start: () => started.promise,
        pull() {
          blocked = false;
          wanted.resolve();
        },
        cancel: (reason) => invoke(transformer, "cancel", reason).finally(() => stopWriting(reason)),
      }, { highWaterMark: readableStrategy?.highWaterMark ?? 0, size: readableStrategy?.size });
      const out = readableState(this.#readable), into = writableState(this.#writable);
      started.resolve(transformer.start?.(controller));
    }

    get readable() { return this.#readable; }
    get writable() { return this.#writable; }
  }

  function copyOf(chunk) {
    const bytes = typeof chunk === "string" ? new Uint8Array(host.encode(chunk)) : bytesOf(chunk)?.slice();
    if (!bytes) throw new TypeError("This TransformStream takes only bytes.");
    return bytes;
  }

  class IdentityTransformStream extends TransformStream {
    constructor(strategy = undefined) { super({ transform: (chunk, controller) => controller.enqueue(copyOf(chunk)) }, strategy); }
  }

  // Its length becomes the Content-Length of a message whose body it is.
  class FixedLengthStream extends TransformStream {
    constructor(length, strategy = undefined) {
      let left = Number(length);
      if (!Number.isSafeInteger(left) || left < 0) throw new TypeError("A FixedLengthStream needs a length that is a whole number.");
      super({
        transform(chunk, controller) {
          const bytes = copyOf(chunk);
          if ((left -= bytes.length) < 0) throw new TypeError("Attempt to write too many bytes through a FixedLengthStream.");
          controller.enqueue(bytes);
        },
        flush() { if (left > 0) throw new TypeError("FixedLengthStream did not see all expected bytes before close()."); },
      }, strategy);
      readableState(this.readable).length = left;
    }
  }

  class TextEncoderStream extends TransformStream {
    constructor() {
      let half = ""; // of a surrogate pair
      const put = (controller, text) => { if (text) controller.enqueue(copyOf(text)); };
      super({
        transform(chunk, controller) {
          const text = `${half}${chunk}`;
          half = (text.charCodeAt(text.length - 1) & 0xFC00) === 0xD800 ? text.slice(-1) : "";
          put(controller, text.slice(0, text.length - half.length));
        },
        flush: (controller) => put(controller, half),
      });
    }
    get encoding() { return "utf-8"; }
  }

  class TextDecoderStream extends TransformStream {
    #decoder;
    constructor(label = undefined, options = undefined) {
      const decoder = new (need("text").TextDecoder)(label, options);
      const put = (controller, text) => { if (text) controller.enqueue(text); };
      super({
        transform: (chunk, controller) => put(controller, decoder.decode(chunk, { stream: true })),
        flush: (controller) => put(controller, decoder.decode()),
      });
      this.#decoder = decoder;
    }
    get encoding() { return this.#decoder.encoding; }
    get fatal() { return this.#decoder.fatal; }
    get ignoreBOM() { return this.#decoder.ignoreBOM; }
  }

  class CountQueuingStrategy {
    constructor({ highWaterMark }) { this.highWaterMark = +highWaterMark; }
    size() { return 1; }
  }

  class ByteLengthQueuingStrategy {
    constructor({ highWaterMark }) { this.highWaterMark = +highWaterMark; }
    size(chunk) { return chunk.byteLength; }
  }

  const classes = { TransformStream, IdentityTransformStream, FixedLengthStream, TextEncoderStream, TextDecoderStream, CountQueuingStrategy, ByteLengthQueuingStrategy };
  Object.values(classes).forEach(tag);
  return classes;
}
