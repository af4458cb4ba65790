package expr

import (
	"strconv"
	"strings"

	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/waf/internal/message"
	"github.com/foreshore-go/foreshore/waf/internal/text"
)

type field struct {
	kind  kind
	shape shape
	eval  func(*State) []value
	// pairs is the content of a map.
	pairs    func(*State) []text.Pair
	foldKeys bool
	// collection and keys tell how secret the values are.
	collection message.Collection
	keys       bool
	// visitor and bot say which of the host's lookups supplies it, if any.
	visitor, bot bool
}

// newFields returns the fields by name.
func newFields() map[string]*field {
	fields := map[string]*field{
		"http.host":                   scalar(message.Host),
		"http.request.method":         scalar(message.Method),
		"http.request.version":        computed(message.Protocol, version),
		"http.request.uri.path":       computed(message.Path, path),
		"http.request.uri.query":      scalar(message.Query),
		"http.request.uri":            computed(message.Target, uri),
		"http.request.full_uri":       computed(message.Target, func(s *State) string { return absolute(s, uri(s)) }),
		"raw.http.request.uri":        computed(message.Target, rawURI),
		"raw.http.request.full_uri":   computed(message.Target, func(s *State) string { return absolute(s, rawURI(s)) }),
		"raw.http.request.uri.query":  scalar(message.Query),
		"raw.http.request.uri.path":   computed(message.Path, rawPath),
		"http.cookie":                 header("Cookie", "; ", message.Cookies),
		"http.referer":                header("Referer", ", ", message.Headers),
		"http.user_agent":             header("User-Agent", ", ", message.Headers),
		"http.x_forwarded_for":        header("X-Forwarded-For", ", ", message.Headers),
		"http.request.body.raw":       computed(message.Body, func(s *State) string { return s.body().Value(message.Body) }),
		"http.request.body.mime":      computed(message.Headers, func(s *State) string { return s.tx.MediaType(s.tx.ContentType()) }),
		"http.request.body.size":      number(bodySize),
		"http.request.body.truncated": condition(bodyTruncated),
		"cf.edge.server_port":         number(serverPort),
		"ssl":                         condition(func(s *State) bool { return s.tx.Value(message.Scheme) == "https" }),
		"ip.src":                      {kind: ipKind, collection: message.ClientAddress, eval: client},

		"http.request.uri.path.extension": computed(message.Path, extension),
	}
	addVisitorFields(fields)
	addMap(fields, "http.request.headers", message.Headers)
	addMap(fields, "http.request.cookies", message.Cookies)
	addMap(fields, "http.request.uri.args", message.QueryArgs)
	addMap(fields, "http.request.body.form", message.BodyArgs)
	addMap(fields, "http.request.body.files", message.Files)
	return fields
}

func addVisitorFields(fields map[string]*field) {
	word := func(get func(*State) string) *field {
		return &field{collection: message.Host, eval: func(s *State) []value {
			if known := get(s); known != "" {
				return s.one(value{text: known})
			}
			return nil
		}}
	}
	known := func(n int64) (int64, bool) { return n, n != 0 }
	for names, f := range map[string]*field{
		"ip.src.country ip.geoip.country":              word(func(s *State) string { return s.tx.Geo().Country }),
		"ip.src.continent ip.geoip.continent":          word(func(s *State) string { return s.tx.Geo().Continent }),
		"ip.src.asnum ip.geoip.asnum":                  number(func(s *State) (int64, bool) { return known(int64(s.tx.Geo().ASN)) }),
		"cf.bot_management.score":                      number(func(s *State) (int64, bool) { return known(int64(s.tx.Bot().Score)) }),
		"cf.bot_management.verified_bot cf.client.bot": condition(func(s *State) bool { return s.tx.Bot().Verified }),
		"cf.bot_management.ja4":                        word(func(s *State) string { return s.tx.Bot().JA4 }),
		"bot.name":                                     word(func(s *State) string { return s.tx.Bot().Name }),
		"bot.purpose":                                  word(func(s *State) string { return s.tx.Bot().Purpose }),
		"bot.impostor":                                 condition(func(s *State) bool { return s.tx.Bot().Impostor }),
	} {
		f.visitor = strings.HasPrefix(names, "ip.")
		f.bot = !f.visitor
		for name := range strings.FieldsSeq(names) {
			fields[name] = f
		}
	}
}

func addMap(fields map[string]*field, name string, c message.Collection) {
	pairs := func(s *State) []text.Pair {
		if c.Stage() == message.RequestBodyStage && s.body().BodyMalformed() {
			s.tx.Faults |= message.Malformed
		}
		return s.tx.List(c)
	}
	column := func(keys bool) *field {
		return &field{shape: array, collection: c, keys: keys, eval: func(s *State) []value {
			list, start := pairs(s), len(s.values)
			s.tx.Spend(valueCost * len(list))
			for i := range list {
				v := value{text: list[i].Value, origin: &list[i]}
				if keys {
					v.text = list[i].Key
				}
				if keys && c == message.Headers {
					v.text = s.tx.Arena.Lower(v.text)
				}
				s.values = append(s.values, v)
			}
			return s.values[start:]
		}}
	}
	fields[name] = &field{shape: mapping, collection: c, pairs: pairs, foldKeys: c == message.Headers}
	fields[name+".names"], fields[name+".values"] = column(true), column(false)
}

// lookUp returns the values of a map that have a key.
func (f *field) lookUp(s *State, key string) []value {
	list, start := f.pairs(s), len(s.values)
	s.tx.Spend(len(list))
	for i := range list {
		if list[i].Key == key || f.foldKeys && strings.EqualFold(list[i].Key, key) {
			s.values = append(s.values, value{text: list[i].Value, origin: &list[i]})
		}
	}
	s.tx.Spend(valueCost * (len(s.values) - start))
	return s.values[start:]
}

func scalar(c message.Collection) *field {
	return computed(c, func(s *State) string { return s.tx.Value(c) })
}

func computed(c message.Collection, get func(*State) string) *field {
	return &field{collection: c, eval: func(s *State) []value {
		content := get(s)
		// The origin outlives functions, which would hide what marks the whole as secret.
		s.origins = append(s.origins, text.Pair{Value: content})
		return s.one(value{text: content, origin: &s.origins[len(s.origins)-1]})
	}}
}

func header(name, separator string, c message.Collection) *field {
	return computed(c, func(s *State) string { return strings.Join(s.tx.Request.Header[name], separator) })
}

func number(get func(*State) (int64, bool)) *field {
	return &field{kind: intKind, collection: message.Host, eval: func(s *State) []value {
		if n, ok := get(s); ok {
			return s.one(value{number: n})
		}
		return nil
	}}
}

func condition(get func(*State) bool) *field {
	return &field{kind: boolKind, eval: func(s *State) []value { return truth(get(s)) }}
}

func (s *State) body() *message.Message {
	s.tx.ParseBody(s.tx.DeclaredFormat(), s.tx.Refuses(message.BodyTooLarge, s.Simulated))
	return &s.tx.Message
}

// bodyTruncated meets no limit, since the rule is there to say what happens at one.
func bodyTruncated(s *State) bool {
	earlier := s.tx.Faults
	s.tx.ParseBody(s.tx.DeclaredFormat(), false)
	s.tx.Faults = earlier
	return s.tx.BodyTruncated()
}

// bodySize reads the body only if its length was not declared. One too long to count meets the limit, even if it is
// not parsed, or else sending it in chunks would get it past a rule on its size.
func bodySize(s *State) (int64, bool) {
	if declared := s.tx.Request.ContentLength; declared >= 0 {
		return declared, true
	}
	size := len(s.body().Value(message.Body))
	if s.tx.BodyTruncated() && size >= s.tx.Site.Limits.Text {
		s.tx.Faults |= message.BodyTooLarge
	}
	return int64(size), true
}

func serverPort(s *State) (int64, bool) {
	port, err := strconv.ParseInt(s.tx.Value(message.ServerPort), 10, 64)
	return port, err == nil
}

func client(s *State) []value {
	if addr := s.tx.Client(); addr.IsValid() {
		return s.one(value{addr: addr})
	}
	return nil
}

// version spells HTTP/2 and HTTP/3 as existing rules do.
func version(s *State) string {
	if r := s.tx.Request; r.ProtoMajor >= 2 {
		return strings.TrimSuffix(r.Proto, ".0")
	}
	return s.tx.Request.Proto
}

func path(s *State) string { return canonical.Path(s.tx.Value(message.Path)) }

func extension(s *State) string {
	name := path(s)
	name = name[strings.LastIndexByte(name, '/')+1:]
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		return s.tx.Arena.Lower(name[dot+1:])
	}
	return ""
}

func uri(s *State) string {
	if query := s.tx.Value(message.Query); query != "" {
		return s.tx.Arena.Join(path(s), "?", query)
	}
	return path(s)
}

func rawURI(s *State) string {
	if target := s.tx.Value(message.RawTarget); strings.HasPrefix(target, "/") {
		return target
	}
	return s.tx.Value(message.Target)
}

func rawPath(s *State) string {
	path, _, _ := strings.Cut(rawURI(s), "?")
	return path
}

func absolute(s *State, target string) string {
	return s.tx.Arena.Join(s.tx.Value(message.Scheme), "://", s.tx.Value(message.Host), target)
}
