const from = (base) => (input) => new URL(input, base).href;
export default checks(
  () => each(["", "g", "./g", "g/", "/g", "//g", "?y", "#s", "g?y#s", ";x"], from("http://a/b/c/d?q#f")),
  () => each([".", "..", "../", "../g", "../../../g", "/./g", "g.", "..g", "g/../h", "%2e%2E/g", ".%2e"], from("http://a/b/c/d?q")),
  () => each(["http:g", "https:g", "http:/g", "\\g", "\\\\g\\h", "///g", "/\\g", " \tg\n "], from("http://a/b/c")),
  () => each(["g", "#s", "", "?q"], from("mailto:x")),
  () => each(["g", "/g", "//g", "\\g", "../.."], from("x://a/b/c")),
  () => each(["g", "/g", "//h/g", "..", "D:/e"], from("file:///C:/a/b")),
  () => each([undefined, null, "", "nonsense", new URL("http://b")], (base) => new URL("http://a", base).href),
);
