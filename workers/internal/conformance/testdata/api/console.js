export default checks(
  () => each(["log", "info", "warn", "error", "debug", "trace"], (level) => console[level]("a line", 1)),
  () => each(["assert", "count", "countReset", "dir", "group", "groupCollapsed", "groupEnd", "table", "time", "timeLog", "timeEnd"], (name) => console[name]("label")),
  ({ request }) => { const loop = { n: 1n, s: Symbol("s"), request }; loop.self = loop; return console.log(loop, new Map([[1, 2]]), Object.create(null), undefined); },
  () => console.log("%s of %d%%", "text", 5),
  () => console.log({ get broken() { throw new Error("from a getter"); } }),
  () => { const { log } = console; return log(); },
);
