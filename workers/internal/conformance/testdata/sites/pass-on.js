// > GET /page -> 200
// > HEAD /page -> 200
// > GET /gzip -> 200
// > Accept-Encoding: gzip
// > GET /lines/50000 -> 200
// > GET /status/302?to=/page -> 302
// > GET /status/204 -> 204
// > GET /status/304 -> 304
// > GET /cut -> cut
// > POST /a%2Fb?c=%20 -> 200
// > Cookie: a=1; b=2
// > Content-Type: text/plain
// > = a body that the script never reads
export default { fetch: (request) => fetch(request) };
