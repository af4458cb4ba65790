// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const NONE = "–";
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const count = (n) => (n < 1e6 ? whole.format(n) : short.format(n));
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const rate = (n) => (n < 10 ? rough : short).format(n);
export const milliseconds = (ms) => (ms < 995 ? `${rough.format(ms)} ms` : `${rough.format(ms / 1000)} s`);

export function percent(share, digits = 1) {
  if (!Number.isFinite(share)) return NONE;
  const least = 10 ** -digits; // a little is not shown as nothing
  return share > 0 && 100 * share < least ? `<${least.toFixed(digits)}%` : `${(100 * share).toFixed(digits)}%`;
}

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 5);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function span(ms) {
  const s = Math.max(Math.floor(ms / 1000), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor((s % 86400) / 3600)} h`;
}

export const ago = (time, now) => `${span(now - Date.parse(time))} ago`;
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);
