export default checks(
  () => each(["", "?", "??a", "a", "a=", "=b", "a=b=c", "&&a&&", "a=1&a=2;b"], (text) => new URLSearchParams(text)),
  () => each(["a+b=c+d%2B", "%=%4", "%zz=%41", "%C3%A9=%ff%e2%82", "é=\ud800", "%EF%BB%BFa=%00"], (text) => new URLSearchParams(text)),
  () => each([{ b: 1, a: [2, 3] }, [["a", "1"], ["a", "2"]], new Map([["a", "b"]]), new URLSearchParams("a=b"), undefined, 5], (init) => new URLSearchParams(init)),
  () => each([[["a"]], [["a", "b", "c"]]], (init) => new URLSearchParams(init)),
  () => String(new URLSearchParams({ " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~": "é😀\n\ud800" })),
);
