export default checks(
  () => each(["", "a", "ab", "abc", "\0\xff\xfe", "é", "€", null, 12], btoa),
  () => each(["", "YQ==", "YQ", "YWI=", "YWI", " Y W\nJ\tj\f\r", "AP/+", "YR==", null], atob),
  () => each(["Y", "YQ=", "YQ===", "=", "Y=Q=", "AP_-", "é", "YQ==YQ==", "YQ\v"], atob),
  () => { const all = String.fromCharCode(...Array(256).keys()).repeat(300); return atob(btoa(all)) === all; },
  () => btoa(),
  () => atob(),
);
