const into = (text, size) => { const to = new Uint8Array(size); return [new TextEncoder().encodeInto(text, to), to]; };
export default checks(
  () => new TextEncoder().encoding,
  () => each(["", undefined, null, 12, "a\0é€😀", "\ud800", "\udc00\ud800a", "\ufeff"], utf8),
  () => [into("abc", 5), into("aé", 2), into("€😀", 6), into("😀a", 4), into("\ud800", 3), into("a", 0)],
  () => new TextEncoder().encodeInto("a", []),
  () => utf8("é".repeat(100000)).length,
  () => utf8("abc").buffer.byteLength,
);
