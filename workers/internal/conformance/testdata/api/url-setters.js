const set = (part, base = "http://u:p@a:81/b?c#d") => (value) => { const u = new URL(base); u[part] = value; return u.href; };
export default checks(
  () => each(["https", "HTTPS:rest", "x", "", "1a", "file"], set("protocol")),
  () => set("protocol", "http://a:443/")("https"),
  () => each(["b", "b:82", "b:80", "b:", "b/c", "", "b c", "[::1]:5", "b:5x"], set("host")),
  () => each(["b", "b:82", "É", "", "b?c"], set("hostname")),
  () => each(["", "80", 8080, "82x", "x", "65536"], set("port")),
  () => each(["", "x", "/x/../y", "//x", "?#", "\\x"], set("pathname")),
  () => each(["", "?", "x=1", "??x", "#"], set("search")),
  () => each(["", "#", "x", "##"], set("hash")),
  () => [set("username")(""), set("password")(""), set("password", "http://a/")(":")],
  () => each(["https://b", "nonsense"], set("href")),
  () => each(["host", "pathname", "port", "username", "search"], (part) => set(part, "mailto:a")("1")),
  () => set("origin")("http://b"),
);
