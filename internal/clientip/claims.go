package clientip

import (
	"net/textproto"
	"strings"
)

// Claim is what a request's field asks a server to believe, in place of what it can see.
type Claim int

// The claims. Those after AddressClaim change which resource is meant.
const (
	NoClaim      Claim = iota
	AddressClaim       // who the client is
	URLClaim           // which scheme, host or path it asked for
	MethodClaim        // which method it meant
)

// ClaimOf takes a canonical field name. It reads an underscore as a dash, as CGI and its heirs do.
func ClaimOf(name string) Claim {
	if strings.IndexByte(name, '_') >= 0 {
		name = textproto.CanonicalMIMEHeaderKey(strings.ReplaceAll(name, "_", "-"))
	}
	switch name {
	case "X-Forwarded-For", "X-Real-Ip", "True-Client-Ip", "X-Client-Ip", "Client-Ip":
		return AddressClaim
	case "Forwarded", "X-Forwarded", "X-Host", "X-Original-Host", "X-Http-Host-Override", "X-Original-Url", "X-Original-Uri",
		"X-Rewrite-Url", "X-Url-Scheme", "X-Scheme", "Front-End-Https":
		return URLClaim
	case "X-Http-Method-Override", "X-Http-Method", "X-Method-Override":
		return MethodClaim
	}
	if strings.HasPrefix(name, "X-Forwarded-") {
		return URLClaim
	}
	return NoClaim
}
