// Timers, on the clock that stands still while a script computes.
(host, need) => {
  const { after, report } = need("core");
  const running = new Map(); // how to stop each
  let last = 0;

  function guarded(callback, args) {
    try {
      callback(...args);
    } catch (error) {
      report("Uncaught", error);
    }
  }

  function mustBeFunction(callback) {
    if (typeof callback !== "function") throw new TypeError("the callback must be a function");
  }

  function begin(callback, delay, args, repeat) {
    mustBeFunction(callback);
    const id = ++last;
    const forget = () => running.delete(id);
    const arm = () => running.set(id, after(delay, () => {
      if (repeat) arm(); else forget();
      guarded(callback, args);
    }, forget));
    arm();
    return id;
  }

  function clearTimeout(id) {
    running.get(+id)?.();
    running.delete(+id);
  }

  return {
    setTimeout: (callback, delay, ...args) => begin(callback, delay, args, false),
    setInterval: (callback, delay, ...args) => begin(callback, Math.max(+delay || 0, 1), args, true),
    clearTimeout,
    clearInterval: clearTimeout,
    queueMicrotask(callback) {
      mustBeFunction(callback);
      Promise.resolve().then(() => guarded(callback, []));
    },
    scheduler: {
      wait: (delay, options) => new Promise((resolve, reject) => {
        const signal = options?.signal;
        signal?.throwIfAborted();
        const stop = after(delay, resolve);
        signal?.addEventListener("abort", () => { stop(); reject(signal.reason); }, { once: true });
      }),
    },
    performance: { timeOrigin: 0, now: () => host.now() },
  };
}
