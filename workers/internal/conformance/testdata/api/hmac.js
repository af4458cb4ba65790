const key = (hash, usages = ["sign", "verify"], secret = utf8("key")) => crypto.subtle.importKey("raw", secret, { name: "HMAC", hash }, false, usages);
const sign = async (k) => crypto.subtle.sign("HMAC", await k, utf8("message"));
export default checks(
  () => each(["SHA-1", "SHA-256", { name: "sha-384" }, "SHA-512", "SHA-3", undefined], (hash) => sign(key(hash))),
  () => sign(key("SHA-256", ["sign"], new Uint8Array(200).fill(1))),
  async () => { const k = await key("SHA-256"), mac = await sign(k); return each([mac, mac.slice(1), new Uint8Array(32), bytes()], (s) => crypto.subtle.verify({ name: "hmac" }, k, s, utf8("message"))); },
  () => sign(key("SHA-256", ["verify"])),
  async () => crypto.subtle.verify("HMAC", await key("SHA-256", ["sign"]), bytes(), bytes()),
  () => each([[], ["encrypt"]], (usages) => key("SHA-256", usages)),
  () => key("SHA-256", ["sign"], bytes()),
  () => sign({}),
);
