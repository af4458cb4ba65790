// console, whose lines go to the program's log.
(host, need) => {
  const MAX_DEPTH = 3, MAX_ITEMS = 100;

  const summaries = { __proto__: null, Request: ["method", "url", "headers"], Response: ["status", "url", "headers"] };

  // Logging must not run the script's getters, which may throw.
  const member = (object, name, depth) => Object.getOwnPropertyDescriptor(object, name)?.get ? "[Getter]" : inspect(object[name], depth);

  function inspect(value, depth) {
    if (typeof value === "string") return `"${value}"`; // not escaped, or the log would not know a secret in it
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
    if (value instanceof Error && "cause" in value && depth <= MAX_DEPTH) return `${value} (cause: ${member(value, "cause", depth + 1)})`;
    if (typeof value !== "object" || value === null || value instanceof Error || value instanceof RegExp) return String(value);
    if (typeof value.toJSON === "function") return inspect(value.toJSON(), depth + 1);
    const kind = Array.isArray(value) ? "" : value[Symbol.toStringTag] ?? "";
    if (depth > MAX_DEPTH) return `[${kind || (Array.isArray(value) ? "Array" : "Object")}]`;
    // An iterator is left alone, since looking would use it up.
    const listed = value[Symbol.iterator] && !value.next, items = [];
    for (const item of listed ? value : summaries[kind] ?? Object.keys(value)) {
      if (items.push(items.length === MAX_ITEMS ? "…" : listed ? inspect(item, depth + 1) : `${item}: ${member(value, item, depth + 1)}`) > MAX_ITEMS) break;
    }
    const inside = items.length ? ` ${items.join(", ")} ` : "";
    return `${kind}${kind && " "}${listed ? `[${inside}]` : `{${inside}}`}`;
  }

  const show = (value) => typeof value === "string" ? value : inspect(value, 0);
  const directives = { s: show, d: Number, f: parseFloat, i: parseInt, j: JSON.stringify, o: show, O: show, c: () => "" };

  function format(args) {
    if (typeof args[0] !== "string" || args.length === 1) return args.map(show).join(" ");
    let used = 1;
    const first = args[0].replace(/%([sdfijoOc%])/g, (all, letter) => letter === "%" ? "%" : used < args.length ? directives[letter](args[used++]) : all);
    return [first, ...args.slice(used).map(show)].join(" ");
  }

  // The levels are those of Go's log/slog.
  const at = (level) => (...args) => host.log(level, format(args), args.find((arg) => arg instanceof Error)?.stack);
  const console = { debug: at(-4), log: at(0), info: at(0), dir: at(0), dirxml: at(0), table: at(0), warn: at(4), error: at(8) };
  console.trace = (...args) => host.log(0, format(args), new Error().stack);
  console.assert = (holds, ...args) => { if (!holds) at(8)("Assertion failed", ...args); };
  // These only shape a terminal's output, or read a clock that stands still.
  for (const name of ["clear", "count", "countReset", "group", "groupCollapsed", "groupEnd", "time", "timeEnd", "timeLog", "timeStamp"]) console[name] = () => {};

  return { console, format };
}
