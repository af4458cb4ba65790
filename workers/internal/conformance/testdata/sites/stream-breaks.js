// > GET / -> cut
export default {
  fetch() {
    return new Response(new ReadableStream({
      start(controller) {
        controller.enqueue(new TextEncoder().encode("half"));
        setTimeout(() => controller.error(new Error("the rest is lost")), 200);
      },
    }));
  },
};
