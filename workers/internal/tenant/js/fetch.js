// fetch, which the supervisor carries out.
(host, need) => {
  const { kinds, answerTo } = need("core");
  const { requestState, fetched } = need("http");

  async function fetch(input, init = undefined) {
    const { visitor, method, url, redirect, cache, signal, fields, body } = requestState(input, init);
    if (visitor && visitor !== host.owner()) throw new Error("Cannot perform I/O on behalf of a different request.");
    if (!/^https?:/.test(url)) throw new TypeError(`Fetch API cannot load: ${url}`);
    signal?.throwIfAborted();
    if (cache) for (const name of ["cache-control", "pragma"]) if (need("headers").find(fields, name) < 0) fields.push(name, "no-cache");
    const { id, rest } = need("body").send(kinds.fetch, 0, [method, url.split("#", 1)[0], redirect].concat(fields), body);
    if (rest) { // the answer may come, and be passed on, while the body is still going out
      const owner = host.owner();
      host.hold(owner, true);
      rest.then(() => host.hold(owner, false));
    }
    const failure = new TypeError(); // made while the script's frames are on the stack
    try {
      return fetched(await (signal ? need("events").unlessAborted(signal, answerTo(id), () => host.cancel(id)) : answerTo(id)), signal);
    } catch (error) {
      if (signal?.aborted) throw error;
      throw Object.defineProperty(failure, "message", { value: error.message, writable: true, configurable: true });
    }
  }

  return { fetch };
}
