// WritableStream, of the Streams standard, and piping into one.
(host, need) => {
  const { tag } = need("core");
  const { Queue, deferred, rejected, ignore, invoke, mustBeMethods } = need("queue");
  const lockedError = () => new TypeError("This WritableStream is currently locked to a writer.");
  const closedError = () => new TypeError("This WritableStream has been closed.");

  class State {
    state = "writable";
    error;
    locked = false;
    closing = false;
    sinkClosing = false; // which is too late to abort
    busy = true; // with start, a write or the close
    writes = []; // a deferred for each chunk in the queue
    closed = deferred();
    ready = deferred();
    aborter; // made when the sink first asks for its signal
    aborted;
    idle; // what an abort does once the sink is not busy

    constructor(sink, strategy) {
      mustBeMethods(sink, ["write", "close", "abort"]);
      this.sink = sink;
      this.queue = new Queue(strategy, 1);
      this.controller = new WritableStreamDefaultController(this);
      if (this.queue.room > 0) this.ready.resolve();
      this.run(Promise.resolve(sink.start?.(this.controller)), ignore, ignore);
    }

    run(operation, succeeded, failed) {
      this.busy = true;
      const then = (act) => (outcome) => {
        this.busy = false;
        act(outcome);
        this.idle?.();
        this.advance();
      };
      operation.then(then(succeeded), then((error) => {
        failed(error);
        this.fail(error);
      }));
    }

    advance() {
      if (this.busy || this.state !== "writable") return;
      if (this.writes.length) {
        const write = this.writes.shift();
        this.run(invoke(this.sink, "write", this.queue.items[0].value, this.controller), () => {
          write.resolve();
          if (this.state !== "writable") return;
          this.queue.shift();
          if (this.queue.room > 0) this.ready.resolve();
        }, write.reject);
      } else if (this.closing) {
        this.sinkClosing = true;
        this.run(invoke(this.sink, "close"), () => {
          if (this.state === "writable") this.state = "closed";
          this.closed.resolve();
        }, ignore);
      }
    }

    write(chunk) {
      if (this.state === "errored") return Promise.reject(this.error);
      if (this.closing) return Promise.reject(closedError());
      const hadRoom = this.queue.room > 0, write = Promise.withResolvers();
      try {
        this.queue.push(chunk);
      } catch (error) {
        this.fail(error);
        return Promise.reject(error);
      }
      this.writes.push(write);
      if (hadRoom && this.queue.room <= 0) this.ready = deferred();
      this.advance();
      return write.promise;
    }

    close() {
      if (this.closing || this.state === "errored") return Promise.reject(closedError());
      this.closing = true;
      this.ready.resolve();
      this.advance();
      return this.closed.promise;
    }

    fail(error) {
      if (this.state !== "writable") return;
      this.state = "errored";
      this.error = error;
      this.queue.clear();
      for (const write of this.writes.splice(0)) write.reject(error);
      this.ready.reject(error);
      this.ready = rejected(error);
      this.closed.reject(error);
    }

    async abort(reason) {
      if (this.state !== "writable") return;
      this.aborted = { reason };
      this.aborter?.abort(reason);
      if (this.sinkClosing) return this.closed.promise;
      this.fail(reason);
      if (this.busy) await new Promise((resolve) => { this.idle = resolve; });
      await invoke(this.sink, "abort", reason);
    }
  }

  class WritableStreamDefaultController {
    #state;
    constructor(state) { this.#state = state; }
    get signal() {
      const state = this.#state;
      state.aborter ??= new (need("events").AbortController)();
      if (state.aborted) state.aborter.abort(state.aborted.reason);
      return state.aborter.signal;
    }
    error(error = undefined) { this.#state.fail(error); }
  }

  let stateOf;
  const releasedError = () => new TypeError("This WritableStream writer has been released.");
  const released = () => rejected(releasedError()).promise;

  class WritableStreamDefaultWriter {
    #state;
    #closed;
    constructor(stream) {
      if (stateOf(stream).locked) throw lockedError();
      this.#state = stateOf(stream);
      this.#state.locked = true;
    }
    get closed() {
      if (!this.#state) return released();
      if (!this.#closed) this.#state.closed.promise.then((this.#closed = deferred()).resolve, this.#closed.reject);
      return this.#closed.promise;
    }
    get ready() { return this.#state?.ready.promise ?? released(); }
    get desiredSize() { return { writable: this.#state.queue.room, closed: 0, errored: null }[this.#state.state]; }
    write(chunk = undefined) { return this.#state?.write(chunk) ?? released(); }
    close() { return this.#state?.close() ?? released(); }
    abort(reason = undefined) { return this.#state?.abort(reason) ?? released(); }
    releaseLock() {
      if (!this.#state) return;
      this.#state.locked = false;
      this.#state = undefined;
      this.#closed?.reject(releasedError());
    }
  }

  class WritableStream {
    #state;
    constructor(sink = undefined, strategy = undefined) { this.#state = new State(sink ?? {}, strategy); }
    static { stateOf = (stream) => stream.#state; }
    get locked() { return this.#state.locked; }
    getWriter() { return new WritableStreamDefaultWriter(this); }
    close() { return this.locked ? Promise.reject(lockedError()) : this.#state.close(); }
    abort(reason = undefined) { return this.locked ? Promise.reject(lockedError()) : this.#state.abort(reason); }
  }
  [WritableStream, WritableStreamDefaultWriter, WritableStreamDefaultController].forEach(tag);

  async function pipe(source, destination, { preventAbort, preventCancel, preventClose, signal }) {
    if (destination.locked) throw lockedError();
    const reader = source.getReader(), writer = destination.getWriter();
    const from = need("readable").stateOf(source), to = stateOf(destination);
    from.disturbed = true;
    let lastWrite, reading = false, stopped = false;
    const outcome = Promise.withResolvers(), onAbort = () => outcome.reject(signal.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    writer.closed.then(() => outcome.reject(closedError()), outcome.reject);
    // An end with nothing left to read is passed on even if the destination has no room.
    reader.closed.then(() => reading || outcome.resolve(), outcome.reject);
    (async () => {
      for (await writer.ready; !stopped && !signal?.aborted; await writer.ready) {
        reading = true;
        const { value, done } = await reader.read();
        if (done || stopped) return;
        lastWrite = writer.write(value).catch(outcome.reject);
        reading = false;
        if (from.state === "closed") return;
      }
    })().then(outcome.resolve, outcome.reject);
    try {
      await outcome.promise;
      stopped = true;
      if (preventClose) await lastWrite; else await writer.close();
    } catch (error) {
      stopped = true;
      if (to.state === "writable") await lastWrite;
      await Promise.all([
        !preventAbort && to.state === "writable" && writer.abort(error),
        !preventCancel && from.state === "readable" && reader.cancel(error),
      ]);
      throw error;
    } finally {
      signal?.removeEventListener("abort", onAbort);
      writer.releaseLock();
      reader.releaseLock();
    }
  }

  return { WritableStream, WritableStreamDefaultWriter, stateOf, pipe };
}
