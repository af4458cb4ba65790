// > GET /page -> 401
// > GET /page -> 401
// > Authorization: Basic YWRtaW46Z3Vlc3M=
// > GET /page -> 200
// > Authorization: Basic YWRtaW46YSBzZWNyZXQgb2YgdGhlIHNob3A=
const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
export default {
  async fetch(request, env) {
    const [, encoded = ""] = (request.headers.get("Authorization") ?? "").split(" ");
    if (crypto.subtle.timingSafeEqual(await digest(atob(encoded)), await digest(`admin:${env.TOKEN}`))) return fetch(request);
    return new Response("Sign in.", { status: 401, headers: { "WWW-Authenticate": `Basic realm="${env.SHOP}"` } });
  },
};
