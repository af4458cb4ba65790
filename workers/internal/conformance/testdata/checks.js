
// This is appended to each script in api/. A check gives one line: its source, and its value or what it threw.
// Errors are told apart by name, as their messages are each runtime's own.
function checks(...list) {
  return {
    async fetch(request, env, ctx) {
      const lines = [];
      for (const check of list) {
        lines.push(`${String(check).replace(/\s+/g, " ")}  ⇒  ${await attempt(() => check({ request, env, ctx })).then(show)}`);
      }
      return new Response(lines.join("\n"));
    },
  };
}

async function attempt(action) {
  let result;
  try {
    result = action();
  } catch (error) {
    return `throws ${show(error)}`;
  }
  try {
    return await result;
  } catch (error) {
    return `rejects with ${show(error)}`;
  }
}

// each gives a function's result for every input.
async function each(inputs, action) {
  const results = [];
  for (const input of inputs) results.push(await attempt(() => action(input)));
  return results;
}

function show(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "function";
  if (Object.is(value, -0)) return "-0";
  if (value === null || typeof value !== "object") return String(value);
  if (value instanceof Error) return (value instanceof DOMException ? "DOMException " : "") + value.name;
  if (value instanceof ArrayBuffer) return `ArrayBuffer(${hex(value)})`;
  if (ArrayBuffer.isView(value)) return `${value.constructor.name}(${hex(value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength))})`;
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`;
  if (value[Symbol.iterator]) return show([...value]);
  if (Object.getPrototypeOf(value) !== Object.prototype) return Object.prototype.toString.call(value);
  return `{${Object.keys(value).sort().map((key) => `${key}: ${show(value[key])}`).join(", ")}}`;
}

function hex(buffer) {
  return Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function bytes(...values) {
  return new Uint8Array(values);
}

function utf8(text) {
  return new TextEncoder().encode(text);
}

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function streamOf(...chunks) {
  return new ReadableStream({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
      controller.close();
    },
  });
}

async function drain(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}
