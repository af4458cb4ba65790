// DOMException, of Web IDL.
(host, need) => {
  const codes = {
    __proto__: null,
    IndexSizeError: 1, HierarchyRequestError: 3, WrongDocumentError: 4, InvalidCharacterError: 5, NoModificationAllowedError: 7,
    NotFoundError: 8, NotSupportedError: 9, InUseAttributeError: 10, InvalidStateError: 11, SyntaxError: 12,
    InvalidModificationError: 13, NamespaceError: 14, InvalidAccessError: 15, TypeMismatchError: 17, SecurityError: 18,
    NetworkError: 19, AbortError: 20, URLMismatchError: 21, QuotaExceededError: 22, TimeoutError: 23,
    InvalidNodeTypeError: 24, DataCloneError: 25,
  };

  class DOMException extends Error {
    #name;
    constructor(message = "", name = "Error") {
      super(message);
      this.#name = `${name}`;
    }
    get name() { return this.#name; }
    get code() { return codes[this.#name] ?? 0; }
  }
  const oddConstants = { InUseAttributeError: "INUSE_ATTRIBUTE_ERR", URLMismatchError: "URL_MISMATCH_ERR" };
  for (const name in codes) {
    const constant = oddConstants[name] ?? name.replace(/\B[A-Z]/g, "_$&").slice(0, -2).toUpperCase();
    for (const owner of [DOMException, DOMException.prototype]) Object.defineProperty(owner, constant, { value: codes[name], enumerable: true });
  }
  need("core").tag(DOMException);

  return { DOMException };
}
