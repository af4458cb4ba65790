// Random values, digests and HMAC, of the Web Cryptography API.
(host, need) => {
  const { bytesOf, refuse, tag } = need("core");
  const fault = (name, message) => new (need("exception").DOMException)(message, name);
  const blockBits = { __proto__: null, "MD5": 512, "SHA-1": 512, "SHA-256": 512, "SHA-384": 1024, "SHA-512": 1024 };
  const MAX_RANDOM = 65536;
  const internal = {};
  let secretOf;

  const nameOf = (algorithm) => `${typeof algorithm === "string" ? algorithm : algorithm.name}`.toUpperCase();

  function hashOf(algorithm) {
    if (algorithm === undefined) throw new TypeError('The algorithm has no "hash".');
    const name = nameOf(algorithm);
    if (!blockBits[name]) throw fault("NotSupportedError", `The digest ${name} is not supported.`);
    return name;
  }

  function mustBeHMAC(algorithm) {
    if (nameOf(algorithm) !== "HMAC") throw fault("NotSupportedError", `The algorithm ${nameOf(algorithm)} is not supported.`);
  }

  function mustBeBytes(data) {
    const bytes = bytesOf(data);
    if (!bytes) throw new TypeError("The data must be an ArrayBuffer or a view of one.");
    return bytes;
  }

  class CryptoKey {
    #secret;
    #hash;
    #extractable;
    #usages;
    constructor(key, secret, hash, extractable, usages) {
      if (key !== internal) throw new TypeError("Illegal constructor");
      this.#usages = ["sign", "verify"].filter((usage) => usages.includes(usage));
      if (!usages.length || usages.some((usage) => !this.#usages.includes(usage))) throw fault("SyntaxError", 'An HMAC key is for "sign" and "verify".');
      if (!secret.length) throw fault("DataError", "An HMAC key cannot be empty.");
      this.#secret = secret;
      this.#hash = hash;
      this.#extractable = !!extractable;
    }
    static { secretOf = (key) => key.#secret; }
    get type() { return "secret"; }
    get extractable() { return this.#extractable; }
    get usages() { return this.#usages.slice(); }
    get algorithm() { return { name: "HMAC", hash: { name: this.#hash }, length: this.#secret.length * 8 }; }
  }
  tag(CryptoKey);

  function mac(algorithm, key, data, usage) {
    mustBeHMAC(algorithm);
    const secret = secretOf(key);
    if (!key.usages.includes(usage)) throw fault("InvalidAccessError", `The key is not for "${usage}".`);
    return host.digest(key.algorithm.hash.name, mustBeBytes(data), secret);
  }

  function same(a, b) {
    let difference = a.length ^ b.length;
    for (let i = 0; i < a.length; i++) difference |= a[i] ^ b[i];
    return difference === 0;
  }

  const base64url = { alphabet: "base64url", omitPadding: true };
  const noFormat = (format) => fault("NotSupportedError", `The key format ${format} is not supported.`);

  const jwkName = (hash) => hash.replace("SHA-", "HS");

  function secretIn(jwk, hash, extractable) {
    if (jwk.kty !== "oct" || typeof jwk.k !== "string") throw fault("DataError", 'An HMAC key needs "kty": "oct" and "k".');
    if (jwk.alg !== undefined && jwk.alg !== jwkName(hash)) throw fault("DataError", `The key is for ${jwk.alg}, not ${jwkName(hash)}.`);
    if (jwk.ext === false && extractable) throw fault("DataError", "The key is not extractable.");
    try {
      return Uint8Array.fromBase64(jwk.k, base64url);
    } catch {
      throw fault("DataError", 'The key\'s "k" is not in base64url.');
    }
  }

  const subtle = {
    digest: async (algorithm, data) => host.digest(hashOf(algorithm), mustBeBytes(data)),
    sign: async (algorithm, key, data) => mac(algorithm, key, data, "sign"),
    verify: async (algorithm, key, signature, data) => same(new Uint8Array(mac(algorithm, key, data, "verify")), mustBeBytes(signature)),

    async importKey(format, data, algorithm, extractable, usages) {
      mustBeHMAC(algorithm);
      if (format !== "raw" && format !== "jwk") throw noFormat(format);
      const hash = hashOf(algorithm.hash);
      const secret = format === "raw" ? mustBeBytes(data).slice() : secretIn(data, hash, extractable);
      const spare = secret.length * 8 - (algorithm.length ?? secret.length * 8);
      if (!(spare >= 0 && spare < 8)) throw fault("DataError", "The length is not that of the key.");
      return new CryptoKey(internal, secret, hash, extractable, [...usages]);
    },

    async generateKey(algorithm, extractable, usages) {
      mustBeHMAC(algorithm);
      const hash = hashOf(algorithm.hash), bits = algorithm.length ?? blockBits[hash];
      if (!(bits > 0)) throw fault("OperationError", "An HMAC key cannot be empty.");
      return new CryptoKey(internal, getRandomValues(new Uint8Array(Math.ceil(bits / 8))), hash, extractable, [...usages]);
    },

    async exportKey(format, key) {
      const secret = secretOf(key);
      if (!key.extractable) throw fault("InvalidAccessError", "The key is not extractable.");
      if (format === "raw") return secret.slice().buffer;
      if (format !== "jwk") throw noFormat(format);
      return { kty: "oct", key_ops: key.usages, alg: jwkName(key.algorithm.hash.name), ext: true, k: secret.toBase64(base64url) };
    },

    timingSafeEqual(a, b) {
      [a, b] = [mustBeBytes(a), mustBeBytes(b)];
      if (a.length !== b.length) throw new TypeError("Input buffers must have the same byte length.");
      return same(a, b);
    },
  };
  for (const name of ["encrypt", "decrypt", "deriveKey", "deriveBits", "wrapKey", "unwrapKey"]) {
    subtle[name] = async () => { throw fault("NotSupportedError", `crypto.subtle.${name}() is not supported.`); };
  }

  function getRandomValues(array) {
    if (!ArrayBuffer.isView(array)) throw new TypeError("getRandomValues() needs a typed array.");
    if (!/^(Big)?(Int|Uint)/.test(array[Symbol.toStringTag])) throw fault("TypeMismatchError", "getRandomValues() needs an array of integers.");
    if (array.byteLength > MAX_RANDOM) throw fault("QuotaExceededError", `getRandomValues() fills at most ${MAX_RANDOM} bytes.`);
    host.random(array);
    return array;
  }

  function randomUUID() {
    const bytes = getRandomValues(new Uint8Array(16));
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  const crypto = { subtle, getRandomValues, randomUUID };
  refuse(crypto, "crypto", ["DigestStream"]);

  return { crypto, CryptoKey };
}
