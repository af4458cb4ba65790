// Events with no tree to travel through, and the signals that abort things.
(host, need) => {
  const { after, report, tag } = need("core");
  const { DOMException } = need("exception");
  const internal = {};
  let stateOf, abort;

  class Event {
    #state;
    constructor(type, init = undefined) {
      this.#state = { type: `${type}`, cancelable: !!init?.cancelable, bubbles: !!init?.bubbles, target: null, currentTarget: null, prevented: false, stopped: false };
    }
    static { stateOf = (event) => event.#state; }
    get type() { return this.#state.type; }
    get target() { return this.#state.target; }
    get currentTarget() { return this.#state.currentTarget; }
    get bubbles() { return this.#state.bubbles; }
    get cancelable() { return this.#state.cancelable; }
    get composed() { return false; }
    get isTrusted() { return false; }
    get timeStamp() { return 0; }
    get eventPhase() { return this.#state.currentTarget ? 2 : 0; }
    get returnValue() { return !this.#state.prevented; }
    get defaultPrevented() { return this.#state.prevented; }
    preventDefault() { this.#state.prevented = this.#state.cancelable; }
    composedPath() { return this.#state.currentTarget ? [this.#state.currentTarget] : []; }
    stopPropagation() {}
    stopImmediatePropagation() { this.#state.stopped = true; }
  }

  class EventTarget {
    #listeners = new Map(); // by type, each a map from the listener to whether it is for once

    addEventListener(type, listener, options = undefined) {
      if (!listener || options?.signal?.aborted) return;
      type = `${type}`;
      if (!this.#listeners.has(type)) this.#listeners.set(type, new Map());
      if (!this.#listeners.get(type).has(listener)) this.#listeners.get(type).set(listener, !!options?.once);
      options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener), { once: true });
    }

    removeEventListener(type, listener) { this.#listeners.get(`${type}`)?.delete(listener); }

    dispatchEvent(event) {
      const state = stateOf(event), listeners = this.#listeners.get(state.type);
      state.target = state.currentTarget = this;
      for (const [listener, once] of [...listeners ?? []]) {
        if (state.stopped) break;
        if (!listeners.has(listener)) continue;
        if (once) listeners.delete(listener);
        try {
          if (typeof listener === "function") listener.call(this, event); else listener.handleEvent(event);
        } catch (error) {
          report("Uncaught", error);
        }
      }
      state.currentTarget = null;
      state.stopped = false;
      return !state.prevented;
    }
  }

  class AbortSignal extends EventTarget {
    #aborted = false;
    #reason;
    #onabort = null;
    #callHandler = (event) => this.#onabort?.(event);

    constructor(key) {
      if (key !== internal) throw new TypeError("Illegal constructor");
      super();
    }
    static {
      abort = (signal, reason = new DOMException("The operation was aborted", "AbortError")) => {
        if (!signal.#aborted) {
          signal.#aborted = true;
          signal.#reason = reason;
          signal.dispatchEvent(new Event("abort"));
        }
        return signal;
      };
    }
    get aborted() { return this.#aborted; }
    get reason() { return this.#reason; }
    get onabort() { return this.#onabort; }
    set onabort(handler) {
      this.#onabort = typeof handler === "function" ? handler : null;
      this.addEventListener("abort", this.#callHandler);
    }
    throwIfAborted() { if (this.#aborted) throw this.#reason; }

    static abort(reason = undefined) { return abort(new AbortSignal(internal), reason); }
    static timeout(delay) {
      const signal = new AbortSignal(internal);
      after(delay, () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")));
      return signal;
    }
    static any(signals) {
      const signal = new AbortSignal(internal);
      const others = [...signals], first = others.find((other) => other.#aborted);
      if (first) return abort(signal, first.#reason);
      // The listeners go once one has fired, as the other signals may live as long as the script.
      for (const other of others) other.addEventListener("abort", () => abort(signal, other.#reason), { signal });
      return signal;
    }
  }

  class AbortController {
    #signal = new AbortSignal(internal);
    get signal() { return this.#signal; }
    abort(reason = undefined) { abort(this.#signal, reason); }
  }

  // unlessAborted follows a promise. If the signal comes first, it calls stop and rejects.
  const unlessAborted = (signal, promise, stop) => new Promise((resolve, reject) => {
    const onAbort = () => {
      stop();
      reject(signal.reason);
    };
    signal.addEventListener("abort", onAbort, { once: true });
    promise.finally(() => signal.removeEventListener("abort", onAbort)).then(resolve, reject);
  });

  [Event, EventTarget, AbortSignal, AbortController].forEach(tag);
  return { Event, EventTarget, AbortSignal, AbortController, unlessAborted };
}
