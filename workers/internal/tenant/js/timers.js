// Timers, on the clock that stands still while a script computes.
(host, need) => {
  const { after, refuse, report } = need("core");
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

  const performance = { timeOrigin: 0, now: () => host.now() };
  refuse(performance, "performance", ["mark", "measure", "getEntries", "getEntriesByName", "getEntriesByType", "clearMarks", "clearMeasures"]);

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
      async wait(delay, options = undefined) {
        const signal = options?.signal;
        signal?.throwIfAborted();
        const timer = Promise.withResolvers(), stop = after(delay, timer.resolve);
        await (signal ? need("events").unlessAborted(signal, timer.promise, stop) : timer.promise);
      },
    },
    performance,
  };
}
