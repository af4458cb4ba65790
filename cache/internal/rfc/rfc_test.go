package rfc

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStructuredDictionaries(t *testing.T) {
	for field, want := range map[string]map[string]string{
		`max-age=60`:                        {"max-age": "60"},
		` a, b=?0 ,c="x,\"y";p=1.5,a=(1 b)`: {"a": "(1 b)", "b": "?0", "c": `"x,\"y"`},
		`Max-Age=60`:                        nil, `max-age = 60`: nil, `a,`: nil, `a="b`: nil, `a=1.`: nil,
	} {
		got, ok := parseDictionary(field)
		assert.Equal(t, want, got, field)
		assert.Equal(t, want != nil, ok, field)
	}
}

// FuzzFields gives any text to every parser, and holds what must be so whatever it says.
func FuzzFields(f *testing.F) {
	for _, seed := range []string{`max-age="5", s-maxage=99999999999999999999`, `a="b, c`, "gzip;q=0.0, *", "en-gb;q=0.5,zh-hant", "Sun, 06 Nov 1994 08:49:37 GMT", "-5;a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now, lines := time.Now(), []string{text}
		for _, name := range []string{"Cache-Control", "Cdn-Cache-Control", "Expires", "Age", "Date", "Last-Modified"} {
			h := http.Header{"Etag": {`"1"`}, name: lines}
			freshness, _ := Assess(nil, Response{http.StatusOK, h, now, now}, Overrides{})
			require.GreaterOrEqual(t, min(freshness.Lifetime, freshness.InitialAge, freshness.Age(now.Add(time.Hour))), time.Duration(0))
		}
		_, storable := Assess(nil, Response{http.StatusOK, http.Header{"Cache-Control": {text, "private"}}, now, now}, Overrides{Lifetime: time.Hour})
		require.False(t, storable)

		request, names := http.Header{"Accept-Encoding": lines, "Accept-Language": lines}, []string{"Accept-Encoding", "Accept-Language"}
		variant := VariantOf(names, request)
		Normalise(request)
		require.Equal(t, variant, VariantOf(names, request), "a request selects what was stored for it")
	})
}

// FuzzRange has net/http as its peer.
func FuzzRange(f *testing.F) {
	for _, seed := range []string{"0-0", "5-", "-3", "-0", "3-2", "9-99", "10-", "-99", "99999999999999999999-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		const body = "0123456789"
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Range", "bytes="+spec)
		start, length, status := new(Validators).Range(r.Header, int64(len(body)))
		part, peer := body[start:start+length], httptest.NewRecorder()
		if http.ServeContent(peer, r, "", time.Time{}, strings.NewReader(body)); status == http.StatusPartialContent && peer.Code == status {
			require.Equal(t, peer.Body.String(), part)
		} else if status == http.StatusRequestedRangeNotSatisfiable && peer.Code == http.StatusPartialContent {
			require.Empty(t, peer.Body.String())
		}
	})
}
