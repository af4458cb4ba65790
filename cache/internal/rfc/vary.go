package rfc

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/internal/clientip"
)

const maxVaryNames = 32

// VaryNames returns the sorted, canonical names that a response varies on. It fails if no later
// request could be known to match.
func VaryNames(request, h http.Header) (names []string, ok bool) {
	if len(h["Content-Encoding"]) > 0 { // origins forget to say so
		names = append(names, "Accept-Encoding")
	}
	for item := range Items(h["Vary"]) {
		name := http.CanonicalHeaderKey(item)
		if name == "*" || name == "Forwarded" || clientip.ClaimOf(name) == clientip.AddressClaim { // a proxy adds these behind the cache
			return nil, false
		}
		if strings.ContainsAny(name, " \t\";") || len(names) == maxVaryNames {
			return nil, false
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), len(names) == 0 || !isAmbiguous(request, names)
}

// isAmbiguous reports whether an origin could read a field otherwise than VariantOf does: some
// read only one of several lines, and some take an underscore for a dash.
func isAmbiguous(request http.Header, names []string) bool {
	for name, lines := range request {
		dashed := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		if dashed != name && slices.Contains(names, dashed) || len(lines) > 1 && slices.Contains(names, name) {
			return true
		}
	}
	return false
}

// Normalise gives the fields that VariantOf compares loosely their one spelling. The origin must be
// sent that, or two requests of one variant could get different answers.
func Normalise(request http.Header) {
	if lines := request["Accept-Encoding"]; len(lines) > 0 {
		request["Accept-Encoding"] = []string{acceptEncoding(lines)}
	}
	if lines := request["Accept-Language"]; len(lines) > 0 {
		request["Accept-Language"] = []string{string(appendLanguages(nil, lines))}
	}
}

// Variant stands for a request's values of the fields that a response varies on. It is a digest,
// so that cookies and tokens are not stored.
type Variant [16]byte

// VariantOf returns the request's variant, which is zero if there are no names.
func VariantOf(names []string, request http.Header) Variant {
	if len(names) == 0 {
		return Variant{}
	}
	b := make([]byte, 0, 256)
	for _, name := range names {
		start, lines := len(b), request[name]
		switch {
		case len(lines) == 0:
		case name == "Accept-Encoding":
			b = append(append(b, ':'), acceptEncoding(lines)...)
		case name == "Accept-Language":
			b = appendLanguages(append(b, ':'), lines)
		default:
			b = append(append(b, ':'), strings.Join(lines, ", ")...)
		}
		b = binary.BigEndian.AppendUint32(b, uint32(len(b)-start))
	}
	sum := sha256.Sum256(b)
	return Variant(sum[:])
}

// appendLanguages spells an Accept-Language as browsers do: en-GB,zh-Hant;q=0.5.
func appendLanguages(b []byte, lines []string) []byte {
	start := len(b)
	for item := range Items(lines) {
		if len(b) > start {
			b = append(b, ',')
		}
		tag, weight, weighted := strings.Cut(strings.ToLower(item), ";")
		language, rest, more := strings.Cut(trim(tag), "-")
		for b = append(b, language...); more; {
			var subtag string
			subtag, rest, more = strings.Cut(rest, "-")
			capitals := 0
			switch len(subtag) {
			case 2: // a region
				capitals = 2
			case 4: // a script
				capitals = 1
			}
			b = append(append(append(b, '-'), strings.ToUpper(subtag[:capitals])...), subtag[capitals:]...)
		}
		if weighted {
			b = append(append(b, ';'), trim(weight)...)
		}
	}
	return b
}

// acceptEncoding returns one spelling for all fields that accept the same of gzip, br and zstd.
func acceptEncoding(lines []string) string {
	const gzip, br, zstd = 1, 2, 4
	accepted, refused := 0, 0
	for item := range Items(lines) {
		name, parameter, _ := strings.Cut(item, ";")
		set := &accepted
		if q, ok := strings.CutPrefix(strings.ToLower(trim(parameter)), "q=0"); ok && strings.Trim(q, ".0") == "" {
			set = &refused
		}
		switch strings.ToLower(trim(name)) {
		case "gzip", "x-gzip":
			*set |= gzip
		case "br":
			*set |= br
		case "zstd":
			*set |= zstd
		case "*":
			if set == &accepted {
				accepted |= gzip
			}
		}
	}
	return [...]string{"identity", "gzip", "br", "gzip, br", "zstd", "gzip, zstd", "br, zstd", "gzip, br, zstd"}[accepted&^refused]
}
