// Package workers runs scripts written for Cloudflare Workers as net/http middleware, so that a
// script that is wrong or hostile fails its own requests and nobody else's.
//
//	export default {
//	  async fetch(request, env, ctx) {
//	    const response = await fetch(request) // goes on to the next handler
//	    return new Response(response.body, {headers: {...Object.fromEntries(response.headers), "x-shop": env.SHOP}})
//	  },
//	}
//
// Each [Worker] has a QuickJS runtime and a heap of its own. They run in a few sandbox processes,
// which are this program started again, so main must begin with [RunIfChild]. On Linux a sandbox
// has empty namespaces and a seccomp filter: no files, and no network except through the
// [Runtime], which refuses private addresses. A Worker that hangs or crashes the engine has its
// process replaced, and from then on gets one to itself.
//
// # What a script can use
//
// A script is one ES module without imports. Beside the language it has Request, Response,
// Headers, fetch, URL, URLSearchParams, TextEncoder, TextDecoder, atob, btoa, the timers,
// console, AbortController, readable, writable and transform streams, structuredClone,
// crypto.getRandomValues, crypto.randomUUID, digests and HMAC in crypto.subtle, ctx.waitUntil,
// ctx.passThroughOnException, and variables, secrets and read-only [KV] bindings in env. Anything
// else, such as caches, HTMLRewriter, FormData or request.cf, throws an error that names it.
// docs/workers.md has the whole list and every limit.
//
// # Costs and traps
//
// An idle Worker takes a few hundred kilobytes, and a body that the script does not read never
// enters the sandbox. The engine is an interpreter: heavy computing is many times slower than in
// V8. A Worker runs one piece of script at a time, on one core. Its globals last only until it is
// evicted or exceeds a limit. Its clock moves only when a request, a reply or a timer arrives.
// If the Workers at work outgrow [Options.MemoryBytes] twice over, the largest is stopped.
package workers
