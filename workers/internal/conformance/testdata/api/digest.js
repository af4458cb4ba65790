export default checks(
  () => each(["SHA-1", "SHA-256", "SHA-384", "SHA-512", "MD5"], (name) => crypto.subtle.digest(name, utf8("abc"))),
  () => each(["sha-256", { name: "Sha-1" }, "SHA256", "SHA-224", {}], (name) => crypto.subtle.digest(name, bytes())),
  () => each([utf8("abc").buffer, utf8("xabc").subarray(1), new DataView(utf8("abc").buffer), null], (data) => crypto.subtle.digest("SHA-1", data)),
  () => crypto.subtle.digest("SHA-256", new Uint8Array(1 << 20).fill(7)),
  () => { const data = bytes(1), digest = crypto.subtle.digest("SHA-1", data); data[0] = 2; return digest; },
  () => each([bytes(1, 2), bytes(1, 3), bytes(1)], (other) => crypto.subtle.timingSafeEqual(bytes(1, 2), other)),
);
