const shop = "http://shop.example/";
export default checks(
  async () => { const { readable, writable } = new IdentityTransformStream(); const w = writable.getWriter(); w.write("text"); w.write(bytes(33)); w.close(); return new Response(readable).text(); },
  async () => { const { readable, writable } = new FixedLengthStream(2); const w = writable.getWriter(); w.write(bytes(33, 34)); w.close(); return (await fetch(shop, { method: "POST", body: readable })).json(); },
  async () => { const { readable, writable } = new FixedLengthStream(3); const w = writable.getWriter(); w.write(bytes(33, 34)); w.close().catch(() => {}); return new Response(readable).text(); },
  () => drain(new ReadableStream({ type: "bytes", start(c) { c.enqueue(bytes(1)); c.close(); } })),
  async () => { const { readable, writable } = new TransformStream(); const w = writable.getWriter(); w.write("text"); w.close(); return new Response(readable).text(); },
);
