// > GET /status/503 -> 200
// > GET /never -> 200
export default {
  async fetch(request) {
    const slow = new Promise((resolve) => setTimeout(resolve, 50));
    const first = await Promise.race([fetch(request), slow]);
    return first?.ok ? first : fetch("http://other.example/page");
  },
};
