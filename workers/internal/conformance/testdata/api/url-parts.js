const parts = (input) => { const u = new URL(input); return [u.href, u.origin, u.protocol, u.username, u.password, u.host, u.hostname, u.port, u.pathname, u.search, u.hash].join(" | "); };
export default checks(
  () => parts("https://user:p%40ss@Shop.Example:8443/a/b?c=d#e"),
  () => each(["http://a:80", "https://a:443/?#", "ws://a:80/", "ftp://a:21/", "http://a:0080/", "http://a:/"], parts),
  () => each(["mailto:a@b.example?subject=x", "data:text/plain,a b#c", "about:blank", "blob:https://a.example/id"], parts),
  () => each(["git+ssh://git@Host:22/a/../b", "x:/a/./b", "x://", "x:/.//a", "x:a/../b"], parts),
  () => each(["file:///a/b", "file://localhost/a", "file://host/a", "file:///C|/../a", "file:a"], parts),
  () => each(["http://a@b@c/", "http://:@a/", "http://é:^@a/", "http://u:@a/"], parts),
  () => [JSON.stringify(new URL("http://a")), `${new URL("http://a")}`, Object.keys(new URL("http://a"))],
  () => [URL.canParse("a:b"), URL.canParse("/a"), URL.canParse("/a", "http://b"), URL.parse("/a"), URL.parse("/a", "http://b").href],
);
