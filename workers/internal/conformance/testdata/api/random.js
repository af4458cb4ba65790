export default checks(
  () => { const a = new Uint8Array(32); return [crypto.getRandomValues(a) === a, a.some(Boolean), hex(a) === hex(crypto.getRandomValues(new Uint8Array(32)))]; },
  () => { const a = new Uint8Array(48); crypto.getRandomValues(a.subarray(16, 32)); return [0, 16, 32].map((at) => a.subarray(at, at + 16).some(Boolean)); },
  () => each([Int8Array, Uint8ClampedArray, Uint16Array, Int32Array, BigUint64Array, Float32Array, Float64Array], (Kind) => crypto.getRandomValues(new Kind(16)).some(Boolean)),
  () => each([0, 65536, 65537], (size) => crypto.getRandomValues(new Uint8Array(size)).length),
  () => each([[], null], (target) => crypto.getRandomValues(target)),
  () => /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()),
  () => new Set(Array.from({ length: 100 }, () => crypto.randomUUID())).size,
  () => new Set(Array.from({ length: 100 }, Math.random)).size,
);
