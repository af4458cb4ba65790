// > GET /issue -> 200
// > GET /check -> 200
// > GET /check?tamper -> 403
const encoder = new TextEncoder();
const encode = (data) => btoa(String.fromCharCode(...new Uint8Array(data))).replace(/=+$/, "").replace(/\+/g, "-").replace(/\//g, "_");
const decode = (text) => Uint8Array.from(atob(text.replace(/-/g, "+").replace(/_/g, "/")), (c) => c.charCodeAt(0));
let key, token;
export default {
  async fetch(request, env) {
    key ??= await crypto.subtle.importKey("raw", encoder.encode(env.TOKEN), { name: "HMAC", hash: "SHA-256" }, false, ["sign", "verify"]);
    const url = new URL(request.url);
    if (url.pathname === "/issue") {
      const claims = encode(encoder.encode(JSON.stringify({ sub: "zoë" })));
      token = `${claims}.${encode(await crypto.subtle.sign("HMAC", key, encoder.encode(claims)))}`;
      return new Response(token);
    }
    const [claims, signature] = token.split(".");
    const valid = await crypto.subtle.verify("HMAC", key, decode(signature), encoder.encode(claims + url.search));
    return valid ? Response.json(JSON.parse(new TextDecoder().decode(decode(claims)))) : new Response("Forged", { status: 403 });
  },
};
