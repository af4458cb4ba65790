// > GET /lines/20000 -> 200
// > GET /page -> 200
export default {
  async fetch(request) {
    const response = await fetch(request);
    const shout = new TransformStream({ transform: (text, controller) => controller.enqueue(text.toUpperCase()) });
    return new Response(response.body.pipeThrough(new TextDecoderStream()).pipeThrough(shout).pipeThrough(new TextEncoderStream()), response);
  },
};
