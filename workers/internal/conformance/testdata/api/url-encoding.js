const ascii = Array.from({ length: 95 }, (_, i) => String.fromCharCode(32 + i)).join("");
const after = (part, value, base = "http://a/") => { const u = new URL(base); u[part] = value; return u[part]; };
export default checks(
  () => after("pathname", ascii),
  () => after("search", ascii),
  () => after("search", ascii, "x://a/"),
  () => after("hash", ascii),
  () => after("username", ascii),
  () => each(["/é?é#é", "/😀", "/\ud800?\udc00", "/%zz%41%", "/a\tb\nc", "/\0\x7f/", "/a\\b?c\\d"], (rest) => new URL("http://a" + rest).href),
);
