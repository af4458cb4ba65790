export default {
  greet: (env) => `Welcome to ${env.SHOP}`,
  async fetch(request, env) {
    return new Response(this.greet(env));
  },
  async scheduled() {},
};
