// Moves a body piece by piece: from the supervisor, into a stream, or out again.
(host, need) => {
  const { kinds, answerTo, bytesOf, report } = need("core");
  const { Held, MAX_CHUNK, encode } = need("body");

  // sourceOf gives any content, or a stream's reader, one shape. next resolves to undefined at the end.
  function sourceOf(content) {
    if (content instanceof Held) {
      let ended = false;
      const cancel = () => { if (content.owner === host.owner()) host.send(kinds.discard, 0, content.id); };
      return {
        length: content.length,
        async next() {
          if (ended) return undefined;
          const read = answerTo(host.send(kinds.read, 0, content.checkedID()));
          const reply = await (content.signal ? need("events").unlessAborted(content.signal, read, cancel) : read);
          ended = reply.number === 1;
          return reply.data && new Uint8Array(reply.data);
        },
        cancel,
      };
    }
    if (typeof content === "string" || content instanceof Uint8Array) {
      let rest = typeof content === "string" ? encode(content) : content.slice();
      return {
        length: rest.length,
        next() {
          const all = rest?.length ? rest : undefined;
          rest = undefined;
          return all;
        },
        cancel() {},
      };
    }
    return {
      length: need("readable").lengthFor(content),
      async next() {
        const { done, value } = await content.read();
        if (done) return undefined;
        const bytes = bytesOf(value);
        if (!bytes) throw new TypeError("This ReadableStream did not return bytes.");
        return bytes;
      },
      cancel: (reason) => content.cancel(reason).catch(() => {}),
    };
  }

  function streamOf(content) {
    const { ReadableStream, ReadableStreamDefaultReader, stateOf, lengthFor } = need("readable");
    let source;
    const stream = new ReadableStream({
      async pull(controller) {
        const piece = await (source ??= sourceOf(content)).next();
        if (stateOf(stream).state !== "readable") return; // cancelled meanwhile
        if (piece) controller.enqueue(piece); else controller.close();
      },
      cancel: (reason) => (source ?? sourceOf(content)).cancel(reason),
    }, { highWaterMark: 0 });
    stateOf(stream).ofBody = true;
    if (content instanceof ReadableStreamDefaultReader) stateOf(stream).length = lengthFor(content);
    else Object.assign(stateOf(stream), { content, length: typeof content === "string" ? -1 : content.length });
    return stream;
  }

  async function collect(content) {
    const source = sourceOf(content), pieces = [];
    let size = 0;
    for (let piece; (piece = await source.next());) {
      pieces.push(content instanceof Held ? piece : piece.slice()); // a script may fill its buffer again
      size += piece.length;
    }
    if (pieces.length === 1) return pieces[0];
    const whole = new Uint8Array(size);
    size = 0;
    for (const piece of pieces) {
      whole.set(piece, size);
      size += piece.length;
    }
    return whole;
  }

  async function pump(source, body, logFailure) {
    let readerLeft = false;
    try {
      for (let piece; (piece = await source.next());) {
        for (let at = 0; at < piece.length; at += MAX_CHUNK) {
          const call = host.send(kinds.write, 0, body, 0, undefined, piece.subarray(at, at + MAX_CHUNK));
          readerLeft = true;
          await answerTo(call);
          readerLeft = false;
        }
      }
      host.send(kinds.end, 0, body);
    } catch (error) {
      host.send(kinds.end, 0, body, 0, ["failed"]);
      if (logFailure && !readerLeft) report("Uncaught (in response)", error);
      source.cancel(error);
    }
  }

  let lastBody = -1;

  function sendInPieces(kind, number, texts, content, logFailure) {
    const source = sourceOf(content), body = --lastBody;
    const id = host.send(kind, number, body, source.length, texts);
    return { id, rest: pump(source, body, logFailure) };
  }

  return { streamOf, collect, sendInPieces };
}
