export default {
  fetch(request, env, ctx) {
    const { readable, writable } = new TransformStream();
    ctx.waitUntil((async () => {
      const writer = writable.getWriter();
      for (let id = 0; id < 3; id++) {
        await new Promise((resolve) => setTimeout(resolve, 2));
        await writer.write(new TextEncoder().encode(`id: ${id}\ndata: tick\n\n`));
      }
      await writer.close();
    })());
    return new Response(readable, { headers: { "Content-Type": "text/event-stream" } });
  },
};
