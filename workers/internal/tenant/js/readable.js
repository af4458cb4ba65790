// ReadableStream, of the Streams standard, without readers that bring their own buffer.
(host, need) => {
  const { bytesOf, refuse, tag, unsupported } = need("core");
  const { Queue, deferred, rejected, ignore, invoke, mustBeMethods } = need("queue");
  const lockedError = () => new TypeError("This ReadableStream is currently locked to a reader.");

  class State {
    state = "readable";
    error;
    disturbed = false;
    closing = false;
    closed; // a deferred, while there is a reader
    reads = [];
    started = false;
    pulling = false;
    pullAgain = false;
    content; // of the body that the stream stands for
    ofBody = false; // whether it is made for a body, or a branch of such a stream
    length = -1;

    constructor(source, strategy) {
      if (source.type !== undefined && source.type !== "bytes") throw new TypeError(`"${source.type}" is not a type of ReadableStream.`);
      mustBeMethods(source, ["pull", "cancel"]);
      this.source = source;
      this.queue = new Queue(strategy, source.type ? 0 : 1);
      this.controller = new ReadableStreamDefaultController(this);
      Promise.resolve(source.start?.(this.controller)).then(() => {
        this.started = true;
        this.pull();
      }, (error) => this.fail(error));
    }

    get open() { return this.state === "readable" && !this.closing; }
    get wanting() { return this.open && (this.reads.length > 0 || this.queue.room > 0); }

    pull() {
      if (!this.started || !this.wanting || !this.source.pull) return;
      if (this.pulling) {
        this.pullAgain = true;
        return;
      }
      this.pulling = true;
      invoke(this.source, "pull", this.controller).then(() => {
        const again = this.pullAgain;
        this.pulling = this.pullAgain = false;
        if (again) this.pull();
      }, (error) => this.fail(error));
    }

    enqueue(value) {
      if (!this.open) throw new TypeError("This ReadableStream is closed.");
      if (this.source.type && !(value = bytesOf(value)?.slice())?.length) throw new TypeError("A byte stream takes only bytes, and at least one.");
      if (this.reads.length) this.reads.shift().resolve({ value, done: false });
      else {
        try {
          this.queue.push(value);
        } catch (error) {
          this.fail(error);
          throw error;
        }
      }
      this.pull();
    }

    close() {
      if (!this.open) throw new TypeError("This ReadableStream is closed.");
      this.closing = true;
      if (!this.queue.items.length) this.finish();
    }

    finish() {
      this.state = "closed";
      this.queue.clear();
      this.closed?.resolve();
      for (const read of this.reads.splice(0)) read.resolve({ value: undefined, done: true });
    }

    fail(error) {
      if (this.state !== "readable") return;
      this.state = "errored";
      this.error = error;
      this.queue.clear();
      this.closed?.reject(error);
      for (const read of this.reads.splice(0)) read.reject(error);
    }

    read() {
      this.disturbed = true;
      if (this.state === "errored") return Promise.reject(this.error);
      if (this.state === "closed") return Promise.resolve({ value: undefined, done: true });
      if (this.queue.items.length) {
        const value = this.queue.shift();
        if (this.closing && !this.queue.items.length) this.finish(); else this.pull();
        return Promise.resolve({ value, done: false });
      }
      const read = Promise.withResolvers();
      this.reads.push(read);
      this.pull();
      return read.promise;
    }

    cancel(reason) {
      this.disturbed = true;
      if (this.state === "errored") return Promise.reject(this.error);
      if (this.state === "closed") return Promise.resolve();
      this.finish();
      return invoke(this.source, "cancel", reason);
    }
  }

  class ReadableStreamDefaultController {
    #state;
    constructor(state) { this.#state = state; }
    get desiredSize() { return { readable: this.#state.queue.room, closed: 0, errored: null }[this.#state.state]; }
    get byobRequest() { return null; }
    enqueue(chunk = undefined) { this.#state.enqueue(chunk); }
    close() { this.#state.close(); }
    error(error = undefined) { this.#state.fail(error); }
  }

  let stateOf, lengthFor;
  const releasedError = () => new TypeError("This ReadableStream reader has been released.");

  class ReadableStreamDefaultReader {
    #state;
    #closed = deferred();
    constructor(stream) {
      const state = stateOf(stream);
      if (state.closed) throw lockedError();
      this.#state = state;
      state.closed = this.#closed;
      if (state.state === "closed") this.#closed.resolve();
      if (state.state === "errored") this.#closed.reject(state.error);
    }
    static { lengthFor = (reader) => reader.#state.length; }
    get closed() { return this.#closed.promise; }
    read() { return this.#state?.read() ?? Promise.reject(releasedError()); }
    cancel(reason = undefined) { return this.#state?.cancel(reason) ?? Promise.reject(releasedError()); }
    releaseLock() {
      if (!this.#state) return;
      const error = releasedError();
      for (const read of this.#state.reads.splice(0)) read.reject(error);
      this.#closed.reject(error);
      this.#closed = rejected(error);
      this.#state = this.#state.closed = undefined;
    }
  }

  function tee(stream) {
    const reader = stream.getReader(), reasons = [], cancelled = deferred();
    const { ofBody, content, source } = stateOf(stream);
    const length = typeof content === "string" ? host.encode(content).byteLength : stateOf(stream).length;
    let reading;
    const each = (act) => branches.map(stateOf).filter((state) => state.open).forEach(act);
    const pull = () => reading ??= reader.read().then(({ value, done }) => {
      reading = undefined;
      each((state, i) => done ? state.close() : state.enqueue(i && (ofBody || source.type) ? bytesOf(value)?.slice() ?? value : value));
      if (done) cancelled.resolve();
    }, ignore);
    const branches = [0, 1].map((i) => new ReadableStream({
      pull,
      cancel(reason) {
        reasons[i] = reason;
        if (0 in reasons && 1 in reasons) cancelled.resolve(reader.cancel(reasons));
        return ofBody ? undefined : cancelled.promise; // scripts await this for a clone that they do not need
      },
    }, { highWaterMark: 0 }));
    reader.closed.catch((error) => {
      each((state) => state.fail(error));
      cancelled.resolve();
    });
    for (const branch of branches) Object.assign(stateOf(branch), { ofBody, length });
    return branches;
  }

  const asyncIteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}).prototype);

  class ReadableStream {
    #state;
    constructor(source = undefined, strategy = undefined) { this.#state = new State(source ?? {}, strategy); }
    static { stateOf = (stream) => stream.#state; }
    get locked() { return this.#state.closed !== undefined; }
    cancel(reason = undefined) { return this.locked ? Promise.reject(lockedError()) : this.#state.cancel(reason); }
    getReader(options = undefined) {
      if (options?.mode !== undefined) unsupported(`A reader of mode "${options.mode}"`);
      return new ReadableStreamDefaultReader(this);
    }
    tee() { return tee(this); }
    pipeTo(destination, options = undefined) { return need("writable").pipe(this, destination, options ?? {}); }
    pipeThrough({ readable, writable }, options = undefined) {
      if (this.locked || writable.locked) throw lockedError();
      this.pipeTo(writable, options).catch(ignore);
      return readable;
    }

    values(options = undefined) {
      const reader = this.getReader();
      let last, pending = 0, finished = false;
      const finish = () => {
        finished = true;
        reader.releaseLock();
      };
      // A step with none before it starts at once, since QuickJS does not wait for return() when a loop is left.
      const inTurn = (step) => (value) => {
        const run = () => step(value).finally(() => pending--);
        return last = pending++ ? last.then(run, run) : run();
      };
      return {
        __proto__: asyncIteratorPrototype,
        next: inTurn(async () => {
          let result = { value: undefined, done: true };
          try {
            if (!finished) result = await reader.read();
          } finally {
            if (result.done) finish();
          }
          return result;
        }),
        return: inTurn(async (value) => {
          const cancelling = !finished && !options?.preventCancel && reader.cancel(value);
          finish();
          await cancelling;
          return { value, done: true };
        }),
      };
    }

    static from(iterable) {
      const iterator = (iterable[Symbol.asyncIterator] ?? iterable[Symbol.iterator]).call(iterable);
      return new ReadableStream({
        async pull(controller) {
          const { value, done } = await iterator.next();
          if (done) controller.close(); else controller.enqueue(await value);
        },
        cancel: (reason) => iterator.return?.(reason),
      }, { highWaterMark: 0 });
    }
  }
  Object.defineProperty(ReadableStream.prototype, Symbol.asyncIterator, { value: ReadableStream.prototype.values, writable: true, configurable: true });
  refuse(ReadableStreamDefaultReader.prototype, "reader", ["readAtLeast"]);
  [ReadableStream, ReadableStreamDefaultReader, ReadableStreamDefaultController].forEach(tag);

  // claim uses a stream up. It returns the content that the stream stands for, or else a reader.
  function claim(stream) {
    const state = stateOf(stream), reader = stream.getReader();
    state.disturbed = true;
    return state.content ?? reader;
  }

  return { ReadableStream, ReadableStreamDefaultReader, stateOf, lengthFor, claim };
}
