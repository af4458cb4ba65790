export default checks(
  () => each(["text", "json", "arrayBuffer", "bytes"], (method) => new Response('{"é":1}')[method]()),
  () => each(["text", "json", "arrayBuffer", "bytes"], (method) => new Response()[method]()),
  () => new Response("{").json(),
  () => new Response(bytes(0x61, 0xff, 0xe2, 0x82)).text(),
  () => new Response("a\0b").text(),
  () => new Response(streamOf(bytes(0xe2), bytes(0x82, 0xac))).text(),
  () => drain(new Response("abc").body),
  () => drain(new Response("").body),
  () => new Response(new ReadableStream({ pull(c) { c.error(new RangeError()); } })).text(),
);
