// > POST /order -> 202
// > GET /log -> 200
// > POST /throw -> error
// > GET /log -> 200
let mailbox;
export default {
  fetch(request, env, ctx) {
    mailbox ??= `http://other.example/mailbox/${crypto.randomUUID()}`;
    if (request.method === "GET") return fetch(mailbox);
    ctx.waitUntil(Promise.reject(new Error("this stops nothing else")));
    ctx.waitUntil(new Promise((resolve) => setTimeout(resolve, 30)).then(() => fetch(mailbox, { method: "PUT", body: request.url })));
    if (request.url.endsWith("throw")) throw new Error("after waitUntil");
    return new Response("Accepted", { status: 202 });
  },
};
