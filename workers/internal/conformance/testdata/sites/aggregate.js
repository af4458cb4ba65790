export default {
  async fetch(request, env) {
    const hosts = ["http://shop.example", "http://other.example", env.REMOTE];
    const urls = hosts.flatMap((host) => [1, 2, 3, 4].map((n) => `${host}/part/${n}`));
    const parts = await Promise.all(urls.map(async (url) => (await fetch(url)).json()));
    return Response.json(parts.map((part) => part.target));
  },
};
