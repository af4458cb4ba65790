// What readable and writable streams share.
(host, need) => {
  class Queue {
    constructor(strategy, defaultMark) {
      this.mark = +(strategy?.highWaterMark ?? defaultMark);
      if (!(this.mark >= 0)) throw new RangeError("The highWaterMark must be a number that is not negative.");
      this.sizeOf = strategy?.size;
      this.clear();
    }
    clear() {
      this.items = [];
      this.size = 0;
    }
    get room() { return this.mark - this.size; }
    push(value, size = this.sizeOf ? +this.sizeOf.call(undefined, value) : 1) {
      if (!(size >= 0 && size < Infinity)) throw new RangeError("A chunk's size must be finite and not negative.");
      this.items.push({ value, size });
      this.size += size;
    }
    shift() {
      const { value, size } = this.items.shift();
      this.size = this.items.length ? this.size - size : 0;
      return value;
    }
  }

  const ignore = () => {};

  // deferred is a promise whose rejection need not be handled.
  function deferred() {
    const d = Promise.withResolvers();
    d.promise.catch(ignore);
    return d;
  }

  function rejected(reason) {
    const d = deferred();
    d.reject(reason);
    return d;
  }

  // invoke calls an optional method, and gives its outcome as a promise.
  const invoke = async (object, name, ...args) => { await object[name]?.(...args); };

  function mustBeMethods(object, names) {
    for (const name of names) if (object[name] !== undefined && typeof object[name] !== "function") throw new TypeError(`"${name}" must be a function.`);
  }

  return { Queue, deferred, rejected, ignore, invoke, mustBeMethods };
}
