// Package conformance holds a test that runs the scripts in testdata both in Cloudflare's workerd
// and through workers.Worker.Handler, and compares status, headers and body.
//
// Comments in a script say which requests it gets. Without them it gets one GET of "/".
//
//	// > POST /path -> 201
//	// > Content-Type: text/plain
//	// > = the body
//
// workerd must answer with the status after the arrow, so that a broken script cannot pass by
// failing twice. In its place, "error" is an exception, whose page is each runtime's own, and "cut"
// is a body that breaks off.
//
// The scripts in testdata/api are lists of expressions, which testdata/checks.js evaluates.
package conformance
