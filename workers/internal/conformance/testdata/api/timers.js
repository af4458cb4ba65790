export default checks(
  async () => { const order = []; setTimeout(() => order.push("late"), 200); setTimeout(() => order.push("first")); setTimeout(() => order.push("second"), 0); queueMicrotask(() => order.push("micro")); order.push("now"); await sleep(250); return order; },
  () => new Promise((resolve) => setTimeout((...values) => resolve(values), 1, "a", 2)),
  async () => { let ran = false; clearTimeout(setTimeout(() => (ran = true), 1)); clearInterval(setTimeout(() => (ran = true), 1)); await sleep(10); return ran; },
  async () => { let n = 0; await new Promise((resolve) => { const id = setInterval(() => { if (++n === 3) { clearInterval(id); resolve(); } }, 1); }); await sleep(10); return n; },
  () => each([-1, NaN, "2", null, undefined], (delay) => new Promise((resolve) => setTimeout(resolve, delay, "ran"))),
  () => each([undefined, null, 0, 12345], clearTimeout),
  () => { const a = setTimeout(() => {}), b = setTimeout(() => {}); return [typeof a, a > 0, b > a]; },
  async () => { const order = []; setTimeout(() => { order.push(1); Promise.resolve().then(() => order.push(2)); }); setTimeout(() => order.push(3)); await sleep(10); return order; },
  async () => { const start = Date.now(); await sleep(20); return Date.now() - start >= 19; },
  async () => { const start = performance.now(); await sleep(20); return performance.now() - start >= 19; },
  () => queueMicrotask(5),
);
