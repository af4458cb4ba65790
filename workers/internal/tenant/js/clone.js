// structuredClone, for the language's own types.
(host, need) => {
  const errors = { __proto__: null, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
  const uncloneable = (what) => new (need("exception").DOMException)(`${what} could not be cloned.`, "DataCloneError");

  // shell returns a copy without what the value contains.
  function shell(value, clone) {
    if (Array.isArray(value)) return new Array(value.length);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(+value);
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (ArrayBuffer.isView(value)) {
      return new globalThis[value[Symbol.toStringTag]](clone(value.buffer), value.byteOffset, value.length ?? value.byteLength);
    }
    if (value[Symbol.toStringTag] === "DOMException") return new (need("exception").DOMException)(value.message, value.name);
    if (value instanceof Error) return new (errors[value.name] ?? Error)(value.message, "cause" in value ? { cause: undefined } : undefined);
    if ([Boolean, Number, String, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
    if (value[Symbol.toStringTag] === "Headers") return new (need("headers").Headers)(value);
    if (value[Symbol.toStringTag] !== undefined && Object.getPrototypeOf(value) !== Object.prototype) throw uncloneable(value[Symbol.toStringTag]);
    return {};
  }

  function structuredClone(original, options = undefined) {
    if (!arguments.length) throw new TypeError("structuredClone() needs a value.");
    const copies = new Map();
    function clone(value) {
      if (typeof value === "function" || typeof value === "symbol") throw uncloneable(`A ${typeof value}`);
      if (typeof value !== "object" || value === null) return value;
      if (copies.has(value)) return copies.get(value);
      const copy = shell(value, clone);
      copies.set(value, copy);
      if (copy instanceof Map) for (const [key, item] of value) copy.set(clone(key), clone(item));
      else if (copy instanceof Set) for (const item of value) copy.add(clone(item));
      else if (copy instanceof Error) Object.assign(copy, { stack: value.stack }, "cause" in value && { cause: clone(value.cause) });
      else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
        for (const key of Object.keys(value)) Object.defineProperty(copy, key, { value: clone(value[key]), writable: true, enumerable: true, configurable: true });
      }
      return copy;
    }
    const copy = clone(original);
    for (const buffer of options?.transfer ?? []) {
      if (!(buffer instanceof ArrayBuffer)) throw uncloneable("What is not an ArrayBuffer");
      buffer.transfer();
    }
    return copy;
  }

  return { structuredClone };
}
