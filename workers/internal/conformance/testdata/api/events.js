const heard = (listen) => { const target = new EventTarget(), seen = []; listen(target, seen); target.dispatchEvent(new Event("a")); target.dispatchEvent(new Event("a")); return seen; };
export default checks(
  () => heard((t, seen) => { const f = () => seen.push(1); t.addEventListener("a", f); t.addEventListener("a", f); t.addEventListener("b", f); }),
  () => heard((t, seen) => t.addEventListener("a", () => seen.push(1), { once: true })),
  () => heard((t, seen) => t.addEventListener("a", { handleEvent: (e) => seen.push(e.type) })),
  () => heard((t, seen) => { const f = () => seen.push(2); t.addEventListener("a", () => t.removeEventListener("a", f)); t.addEventListener("a", f); }),
  () => heard((t, seen) => { t.addEventListener("a", (e) => e.stopImmediatePropagation()); t.addEventListener("a", () => seen.push(2)); }),
  () => heard((t, seen) => { const c = new AbortController(); t.addEventListener("a", () => { seen.push(1); c.abort(); }, { signal: c.signal }); }),
  () => { const t = new EventTarget(), e = new Event("a", { cancelable: true }); t.addEventListener("a", () => e.preventDefault()); return [t.dispatchEvent(e), e.defaultPrevented]; },
  () => { const e = new DOMException("text", "NotFoundError"); return [e.name, e.message, e.code, e instanceof Error, String(e), new DOMException().name, DOMException.ABORT_ERR]; },
  () => { const e = new Event("a"); return [e.isTrusted, e.composed, e.eventPhase, e.timeStamp, e.returnValue]; },
);
