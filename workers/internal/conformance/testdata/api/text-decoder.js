const decode = (options) => (input) => new TextDecoder("utf-8", options).decode(input);
const broken = [bytes(0x80), bytes(0xc0, 0x80), bytes(0xe2, 0x82), bytes(0xe2, 0x82, 0x41), bytes(0xed, 0xa0, 0x80), bytes(0xf0, 0x9f, 0x98), bytes(0xf4, 0x90, 0x80, 0x80), bytes(0xff, 0xff)];
export default checks(
  () => { const d = new TextDecoder(); return [d.encoding, d.fatal, d.ignoreBOM, d.decode()]; },
  () => each([utf8("a\0é€😀\ufffd"), utf8("abc").buffer, utf8("abc").subarray(1), new DataView(utf8("abc").buffer, 2), "text", [97]], decode()),
  () => each(broken, decode()),
  () => each([...broken, utf8("\ufffd")], decode({ fatal: true })),
  () => [decode()(utf8("\ufeff\ufeffa")).length, decode({ ignoreBOM: true })(utf8("\ufeffa")).length],
  () => each(["UTF8", " utf-8 ", "unicode-1-1-utf-8", "latin1", "ascii", "iso-8859-1", "utf-16", "utf-16be", "nonsense", ""], (label) => new TextDecoder(label).encoding),
  () => new TextDecoder("latin1").decode(bytes(0x41, 0x80, 0x81, 0x9f, 0xe9, 0xff)),
  () => each([bytes(0xff, 0xfe, 0x41, 0, 0x3d, 0xd8, 0, 0xde), bytes(0x41)], (input) => new TextDecoder("utf-16le").decode(input)),
  () => new TextDecoder("utf-16be").decode(bytes(0, 0x41, 0x20, 0xac)),
);
