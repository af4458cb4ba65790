// TextEncoder, TextDecoder, atob and btoa.
(host, need) => {
  const { bytesOf, tag } = need("core");

  class TextEncoder {
    get encoding() { return "utf-8"; }
    encode(text = "") { return new Uint8Array(host.encode(`${text}`)); }
    encodeInto(text, into) {
      if (!(into instanceof Uint8Array)) throw new TypeError("encodeInto() needs a Uint8Array.");
      const bytes = new Uint8Array(host.encode(`${text}`.slice(0, into.length + 1)));
      let written = Math.min(bytes.length, into.length);
      while (written < bytes.length && (bytes[written] & 0xC0) === 0x80) written--;
      into.set(bytes.subarray(0, written));
      return { read: host.decode(bytes.subarray(0, written), "utf-8", false).length, written };
    }
  }
  tag(TextEncoder);

  const labels = {
    "utf-8": "unicode-1-1-utf-8 unicode11utf8 unicode20utf8 utf-8 utf8 x-unicode20utf8",
    "utf-16le": "csunicode iso-10646-ucs-2 ucs-2 unicode unicodefeff utf-16 utf-16le",
    "utf-16be": "unicodefffe utf-16be",
    "windows-1252": "ansi_x3.4-1968 ascii cp1252 cp819 csisolatin1 ibm819 iso-8859-1 iso-ir-100 iso8859-1 iso88591 iso_8859-1 iso_8859-1:1987 l1 latin1 us-ascii windows-1252 x-cp1252",
  };
  // What windows-1252 has where ISO 8859-1 has controls.
  const from0x80 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";

  // unfinished returns how many bytes at the end begin a character that more could complete.
  function unfinished(bytes, encoding) {
    const n = bytes.length;
    if (encoding === "windows-1252") return 0;
    if (encoding !== "utf-8") {
      const odd = n % 2, high = bytes[n - odd - (encoding === "utf-16le" ? 1 : 2)];
      return odd + ((high & 0xFC) === 0xD8 ? 2 : 0);
    }
    for (let back = 1; back <= 3 && back <= n; back++) {
      const lead = bytes[n - back], second = bytes[n - back + 1];
      if ((lead & 0xC0) === 0x80) continue;
      const size = lead < 0xC2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
      const hopeless = lead === 0xE0 && second < 0xA0 || lead === 0xED && second > 0x9F || lead === 0xF0 && second < 0x90 || lead === 0xF4 && second > 0x8F;
      return size > back && !hopeless ? back : 0;
    }
    return 0;
  }

  class TextDecoder {
    #encoding;
    #fatal;
    #ignoreBOM;
    #carried;
    #begun = false;

    constructor(label = "utf-8", options = undefined) {
      const name = `${label}`.trim().toLowerCase();
      this.#encoding = name === "utf-8" ? name : Object.keys(labels).find((encoding) => labels[encoding].split(" ").includes(name));
      if (!this.#encoding) throw new RangeError(`The encoding "${label}" is not supported.`);
      this.#fatal = !!options?.fatal;
      this.#ignoreBOM = !!options?.ignoreBOM;
    }
    get encoding() { return this.#encoding; }
    get fatal() { return this.#fatal; }
    get ignoreBOM() { return this.#ignoreBOM; }

    decode(input = new Uint8Array(), options = undefined) {
      let bytes = bytesOf(input);
      if (!bytes) throw new TypeError("decode() needs an ArrayBuffer or a view of one.");
      if (this.#carried) {
        const joined = new Uint8Array(this.#carried.length + bytes.length);
        joined.set(this.#carried);
        joined.set(bytes, this.#carried.length);
        bytes = joined;
      }
      const more = !!options?.stream, begun = this.#begun;
      const whole = bytes.length - (more ? unfinished(bytes, this.#encoding) : 0);
      this.#carried = whole < bytes.length ? bytes.slice(whole) : undefined;
      this.#begun = more && (begun || whole > 0);
      if (this.#encoding === "windows-1252") {
        return host.decode(bytes, "latin1", false).replace(/[\x80-\x9F]/g, (c) => from0x80[c.charCodeAt(0) - 0x80]);
      }
      const text = host.decode(bytes.subarray(0, whole), this.#encoding, this.#fatal);
      return !begun && !this.#ignoreBOM && text.charCodeAt(0) === 0xFEFF ? text.slice(1) : text;
    }
  }
  tag(TextDecoder);

  const invalid = (message) => new (need("exception").DOMException)(message, "InvalidCharacterError");

  function btoa(text) {
    if (!arguments.length) throw new TypeError("btoa() needs a string.");
    const bytes = host.latin1(`${text}`);
    if (!bytes) throw invalid("btoa() can only operate on characters in the Latin1 (ISO/IEC 8859-1) range.");
    return new Uint8Array(bytes).toBase64();
  }

  function atob(text) {
    if (!arguments.length) throw new TypeError("atob() needs a string.");
    text = `${text}`;
    let bytes;
    try {
      bytes = Uint8Array.fromBase64(text);
    } catch {
      throw invalid("atob() called with invalid base64-encoded data.");
    }
    return host.decode(bytes, "latin1", false);
  }

  return { TextEncoder, TextDecoder, atob, btoa };
}
