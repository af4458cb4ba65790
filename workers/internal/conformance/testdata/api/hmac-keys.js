const algorithm = { name: "HMAC", hash: "SHA-256" };
const raw = (extractable) => crypto.subtle.importKey("raw", bytes(251, 255, 3), algorithm, extractable, ["verify", "sign"]);
export default checks(
  async () => { const k = await raw(false); return [k.type, k.extractable, k.algorithm, k.usages, k instanceof CryptoKey]; },
  async () => crypto.subtle.exportKey("raw", await raw(true)),
  async () => JSON.parse(JSON.stringify(await crypto.subtle.exportKey("jwk", await raw(true)))),
  async () => crypto.subtle.exportKey("raw", await raw(false)),
  () => each([{ kty: "oct", k: "-_8D" }, { kty: "RSA", k: "-_8D" }, { kty: "oct" }, { kty: "oct", k: "-_8D", alg: "HS512" }], async (jwk) => crypto.subtle.exportKey("raw", await crypto.subtle.importKey("jwk", jwk, algorithm, true, ["sign"]))),
  () => each([algorithm, { name: "HMAC", hash: "SHA-512" }, { ...algorithm, length: 128 }], async (a) => (await crypto.subtle.generateKey(a, true, ["sign"])).algorithm),
  () => new CryptoKey(),
  () => each([{ ext: false }, { use: "enc" }, { key_ops: ["verify"] }, { key_ops: ["sign"], alg: "HS256", use: "sig" }], async (more) => (await crypto.subtle.importKey("jwk", { kty: "oct", k: "AQID", ...more }, { name: "HMAC", hash: "SHA-256" }, true, ["sign"])).type),
);
