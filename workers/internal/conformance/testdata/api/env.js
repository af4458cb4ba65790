export default checks(
  ({ env }) => [env.SHOP, env.TOKEN, env.MISSING, typeof env.STORE, Object.keys(env).sort()],
  ({ ctx }) => [typeof ctx.waitUntil, typeof ctx.passThroughOnException, ctx.waitUntil(Promise.resolve()), ctx.waitUntil(5)],
  () => [typeof SHOP, typeof window, typeof document, typeof process, typeof require, self === globalThis],
  () => [new Date(0).getTimezoneOffset(), new Date(2030, 0, 2).toISOString()],
);
