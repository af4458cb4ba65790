const read = async (body) => { const r = new Response(body); return [r.headers.get("content-type"), await r.arrayBuffer()]; };
export default checks(
  () => each(["é€😀", "", null, undefined], read),
  () => each([5, true, {}, [1, 2], new URL("http://shop.example")], read),
  () => each([bytes(1, 2, 3).buffer, bytes(1, 2, 3).subarray(1), new DataView(bytes(1, 2, 3).buffer, 1, 1), new Uint16Array([258])], read),
  () => read(new URLSearchParams({ a: "1 2", é: "&" })),
  () => read(streamOf(bytes(1), bytes(), bytes(2, 3))),
  () => { const source = bytes(1), r = new Response(source); source[0] = 2; return r.bytes(); },
  () => new Response(streamOf("text")).text(),
  () => new Response(streamOf(5)).text(),
  () => { const stream = streamOf(); return new Response(stream).body === stream; },
);
