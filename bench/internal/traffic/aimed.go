package traffic

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// Aimed returns an exchange that is meant to set a rule off, and often sets off others.
func (v Visitor) Aimed(r *Rule) *Exchange {
	e := v.plain()
	payload := v.payload(r)
	if payload == "" {
		v.misbehave(e)
		return e
	}
	variable := v.Pick(slices.DeleteFunc(slices.Clone(r.variables), func(name string) bool { return name[0] == '!' })...)
	if v.IntN(8) == 0 { // somewhere that the rule may not look
		variable = v.Pick("ARGS", "ARGS_NAMES", "REQUEST_COOKIES", "REQUEST_HEADERS", "REQUEST_FILENAME", "XML:/*", "XML://@*", "FILES")
	}
	if v.IntN(4) == 0 {
		payload = v.encode(v.Pick(append(r.transforms, "none")...), payload)
	}
	v.place(e, variable, payload)
	return e
}

// plain is a short request, so that Coraza can get through thousands.
func (v Visitor) plain() *Exchange {
	return &Exchange{
		Method: http.MethodGet, Target: "/" + url.PathEscape(v.Word()), Proto: v.Pick("HTTP/1.1", "HTTP/2.0"), Host: v.Host(), Status: http.StatusOK,
		Header: http.Header{"User-Agent": {v.Name() + "/1.0"}, "Accept": {"text/html"}},
	}
}

func (v Visitor) payload(r *Rule) string {
	var payload string
	switch {
	case r.pattern != nil:
		payload = string(r.sample(nil, r.pattern, v.Rand))
	case r.phrases != nil:
		payload = v.Pick(r.phrases...) + v.Pick("", "", "()")
	case r.operator == "@detectSQLi":
		payload = v.Word() + v.Pick("' or 1=1 --", "' union select 2, 3 --", `" and sleep(2) #`)
	case r.operator == "@detectXSS":
		payload = v.Pick("<iframe src=", `" onclick=`, "<svg onload=") + v.Word() + ">"
	case r.operator == "@validateByteRange":
		payload = v.Word() + v.Pick("\x00", "\x01", "%", "é", "~")
	}
	if payload != "" && v.IntN(4) == 0 {
		payload = v.Pick("", v.Word()+" ") + payload + v.Pick("", " "+v.Word(), " /"+v.Word())
	}
	return payload
}

// encode hides a payload in a way that a transformation undoes.
func (v Visitor) encode(transform, payload string) string {
	some := func(format string) string {
		var out strings.Builder
		for _, c := range []byte(payload) {
			if c < utf8.RuneSelf && v.IntN(3) == 0 {
				fmt.Fprintf(&out, format, c)
			} else {
				out.WriteByte(c)
			}
		}
		return out.String()
	}
	insert := func(noise string) string {
		at := v.IntN(len(payload))
		for at > 0 && !utf8.RuneStart(payload[at]) {
			at--
		}
		return payload[:at] + noise + payload[at:]
	}
	switch transform {
	case "urlDecodeUni":
		return some(v.Pick("%%%02x", "%%u%04X"))
	case "htmlEntityDecode":
		return v.Pick(some("&#%d;"), some("&#x%x;"), html.EscapeString(payload))
	case "jsDecode":
		return some(v.Pick(`\x%02x`, `\u%04x`))
	case "escapeSeqDecode":
		return some(`\x%02x`)
	case "cssDecode":
		return some(`\%06x`)
	case "base64Decode":
		return base64.StdEncoding.EncodeToString([]byte(payload))
	case "lowercase":
		return strings.ToUpper(payload)
	case "cmdLine":
		return insert(v.Pick("^", `"`, `\`, "'"))
	case "removeNulls":
		return insert("\x00")
	case "removeWhitespace", "compressWhitespace":
		return insert(v.Pick(" ", "\t", "  "))
	case "replaceComments", "removeCommentsChar":
		return insert(v.Pick("/**/", "/* x */"))
	case "normalizePath", "normalizePathWin":
		return strings.ReplaceAll(payload, "/", v.Pick("//", "/./", "/x/../"))
	}
	return payload
}

// inHeader escapes or drops what HTTP cannot carry there.
func inHeader(payload string) string {
	var out strings.Builder
	for _, c := range []byte(strings.Trim(payload, " \t")) {
		if c < ' ' && c != '\t' || c == 0x7f {
			fmt.Fprintf(&out, "%%%02x", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func (v Visitor) place(e *Exchange, variable, payload string) {
	name, key, _ := strings.Cut(variable, ":")
	switch name {
	case "ARGS", "ARGS_GET", "QUERY_STRING", "REQUEST_URI", "REQUEST_URI_RAW", "REQUEST_LINE":
		v.placeArgument(e, v.key(), payload, name == "ARGS")
	case "ARGS_NAMES", "ARGS_GET_NAMES":
		v.placeArgument(e, payload, v.Word(), name == "ARGS_NAMES")
	case "REQUEST_COOKIES":
		e.Header.Set("Cookie", v.Pick("theme=dark; ", "")+v.Pick("pref", "pref", "pref", "_ga", "$Version")+"="+inHeader(payload))
	case "REQUEST_COOKIES_NAMES":
		e.Header.Set("Cookie", "n"+inHeader(payload)+"=1")
	case "REQUEST_HEADERS":
		if key == "Host" {
			e.Host = inHeader(payload)
		} else if key != "" {
			e.Header.Set(key, inHeader(payload))
		} else {
			e.Header.Set(v.Pick("X-Note", "Referer", "User-Agent"), inHeader(payload))
		}
	case "REQUEST_FILENAME", "REQUEST_BASENAME":
		e.Target = (&url.URL{Path: "/" + payload}).EscapedPath()
	case "REQUEST_BODY":
		e.setBody("application/x-www-form-urlencoded", "note="+payload)
	case "XML":
		e.setBody(v.Pick("text/xml", "application/xml"), v.xml(payload, key == "//@*"))
	case "FILES":
		e.setParts(fmt.Sprintf("name=\"upload\"; filename=%s\r\nContent-Type: image/png", quoted(payload)), "--"+v.Sentence())
	case "FILES_NAMES":
		e.setParts(fmt.Sprintf(`name=%s; filename="a.txt"`, quoted(payload)), v.Sentence())
	case "MULTIPART_PART_HEADERS":
		e.setParts("name=\"note\"\r\n"+v.Pick("X-Note: ", "")+inHeader(payload), v.Word())
	case "RESPONSE_BODY":
		e.ResponseBody = payload + v.Pick("", " SQL syntax")
	default:
		v.misbehave(e)
	}
}

func (v Visitor) placeArgument(e *Exchange, key, value string, anywhere bool) {
	encoded := url.QueryEscape(key) + "=" + url.QueryEscape(value)
	if v.IntN(3) == 0 {
		encoded = v.argument() + "&" + encoded
	}
	switch kind := v.IntN(4); {
	case kind == 0 || !anywhere:
		e.Target += "?" + encoded
	case kind == 1:
		e.setBody("application/x-www-form-urlencoded", encoded)
	case kind == 2:
		document, _ := json.Marshal(map[string]string{key: value}) // strings always marshal
		e.setBody(v.Pick("application/json", "application/json; charset=utf-8"), fmt.Sprintf(v.Pick("%s", `{"rows":[1,%s]}`), document))
	default:
		e.setParts("name="+quoted(key), value)
	}
}

func (v Visitor) xml(payload string, inAttribute bool) string {
	payload = html.EscapeString(strings.Map(func(c rune) rune {
		if c < ' ' && c != '\n' && c != '\t' {
			return ' ' // XML cannot carry these
		}
		return c
	}, payload))
	if inAttribute {
		return fmt.Sprintf(`<order note="%s"><item>%s</item></order>`, payload, v.Word())
	}
	return fmt.Sprintf(`<?xml version="1.0"?><order><item>%s</item><note>%s</note></order>`, v.Word(), payload)
}

func quoted(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(strings.Map(func(c rune) rune { return max(c, ' ') }, inHeader(s))) + `"`
}

func (e *Exchange) setBody(contentType, body string) {
	e.Method, e.Body = http.MethodPost, body
	e.Header.Set("Content-Type", contentType)
}

func (e *Exchange) setParts(disposition, content string) {
	e.setBody("multipart/form-data; boundary=b0undary", "--b0undary\r\nContent-Disposition: form-data; "+disposition+"\r\n\r\n"+content+"\r\n--b0undary--\r\n")
}
