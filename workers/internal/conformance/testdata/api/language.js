export default checks(
  () => [[3, 1, 2].toSorted(), [1, 2].at(-1), Object.groupBy([1, 2, 3], (n) => n % 2)[1], [1, [2]].flat(), new Set([1, 2]).union(new Set([3]))],
  () => ["a-b".replaceAll("-", "+"), "2030-01".match(/(?<year>\d+)-/).groups.year, /(?<=a)\p{Lu}/u.test("aÉ"), "e\u0301".normalize().length, "ß".toUpperCase()],
  () => [0.1 + 0.2, (1.005).toFixed(2), 2n ** 70n, 1e21, (255).toString(16), parseFloat("1e3x")],
  () => [new Date("2030-01-02T03:04:05+01:00").toUTCString(), Date.parse("Wed, 21 Oct 2099 07:28:00 GMT"), new Date(0).toDateString()],
  () => [encodeURIComponent("é &"), decodeURIComponent("%C3%A9"), escape("é")],
  () => Promise.allSettled([1, Promise.reject(2)]),
  () => { class Counter { static #n = 0; static next() { return ++this.#n; } } return Counter.next()?.toFixed?.(1) ?? "none"; },
  () => [bytes(251, 255).toBase64({ alphabet: "base64url" }), Uint8Array.fromHex("00ff")],
  () => Array.fromAsync(streamOf(1, 2)),
  () => ["b", "A", "a", "C"].sort((x, y) => x.localeCompare(y)),
);
