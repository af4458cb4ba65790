export default checks(
  ({ env }) => env.STORE.list(),
  ({ env }) => each(["redirect:", "nothing", "", null], async (prefix) => (await env.STORE.list({ prefix })).keys.length),
  async ({ env }) => {
    const pages = [];
    for (let page = {}; !page.list_complete; pages.push(page.keys)) page = await env.STORE.list({ prefix: "user:", limit: 2, cursor: page.cursor });
    return pages;
  },
);
