const piecewise = (input, label, options) => { const d = new TextDecoder(label, options); return [...[...input].map((byte) => d.decode(bytes(byte), { stream: true })), d.decode()]; };
export default checks(
  () => piecewise(utf8("aé€😀")),
  () => piecewise(utf8("\ufeffa\ufeff")),
  () => piecewise(bytes(0xf0, 0x9f)),
  () => piecewise(bytes(0xe2, 0x41, 0xe0, 0x80, 0xed, 0xa0)),
  () => piecewise(bytes(0xe2, 0x82), "utf-8", { fatal: true }),
  () => piecewise(bytes(0x3d, 0xd8, 0, 0xde), "utf-16le"),
  () => { const d = new TextDecoder(); return [d.decode(bytes(0xe2)), d.decode(utf8("\ufeffa")), d.decode(utf8("\ufeffb"))]; },
  () => drain(streamOf(bytes(0x61, 0xe2), bytes(0x82), bytes(0xac, 0xe2)).pipeThrough(new TextDecoderStream())).then((parts) => parts.join("")),
  () => new Response(streamOf("a", "", "\ud83d", "\ude00", "\ud83d").pipeThrough(new TextEncoderStream())).bytes(),
  () => [new TextDecoderStream("latin1").encoding, new TextEncoderStream().encoding],
);
