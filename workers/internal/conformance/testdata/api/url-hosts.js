const host = (name) => new URL(`http://${name}/`).host;
export default checks(
  () => each(["EXAMPLE.com.", "a..b", "%41.example", "a_b", "a:65535", "a:65536", "a:-1", "a:8x", ""], host),
  () => each(["a b", "a%20b", "a<b", "a^b", "a|b", "a%b", "a%00b", "a*b"], host),
  () => each(["192.0.2.1", "0xc0.0.02.1", "3221225985", "192.0.513", "192.0.2.1.", "192.0.2.256", "1.2.3.4.5", "09.1", "a.1", "a.0x", "4294967296"], host),
  () => each(["[2001:DB8:0:0:1:0:0:1]", "[::]", "[0:0:0:0:0:0:0:1]:81", "[::ffff:192.0.2.1]", "[1:0:2:3:4:5:6:7]", "[1::]"], host),
  () => each(["[1::2::3]", "[1]", "[::1", "[::12345]", "[::1.2.3]", "[::01.2.3.4]", "[:1]", "[1:2:3:4:5:6:7:8:9]"], host),
  () => each(["Bücher.example", "faß.example", "例え。テスト", "ＡＢＣ.example", "xn--bcher-kva.example", "a\u00adb", "💩.example", "b%C3%BCcher", "e\u0301"], host),
  () => each(["x://É/", "x://a b/", "x://a%zz/", "x://[::1]/"], (input) => new URL(input).host),
);
