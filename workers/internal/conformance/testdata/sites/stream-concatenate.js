async function join(urls, writable) {
  for (const url of urls) await (await fetch(url)).body.pipeTo(writable, { preventClose: true });
  await writable.close();
}
export default {
  fetch() {
    const { readable, writable } = new TransformStream();
    join(["http://shop.example/page", "http://other.example/lines/5000", "http://shop.example/gzip"], writable);
    return new Response(readable);
  },
};
