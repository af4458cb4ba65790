package promquery

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func success(kind, result string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, kind, result)
}

var replies = []struct {
	status     int
	body, want string
}{
	{200, success("vector", `[{"metric":{"a":"b"},"value":[1,"2.5"]},{"metric":{},"value":[1,"NaN"]}]`), "[{map[a:b] 2.5} {map[] NaN}] <nil>"},
	{200, success("scalar", `[1,"+Inf"]`), "[{map[] +Inf}] <nil>"},
	{200, success("vector", `[]`), "[] <nil>"},
	{200, success("vector", `[{"metric":{}}]`), "for a number"},
	{200, success("vector", `7`), "reading the result"},
	{200, success("matrix", `[]`), "must be a vector or a scalar"},
	{200, `{"status":"success","warnings":["a shard is down"]}`, "partial: a shard is down"},
	{200, `{}`, `status is ""`},
	{200, `<html>`, "reading the reply"},
	{200, strings.Repeat(" ", 1001), "over the limit of 1000 bytes"},
	{400, `{"status":"error","error":"parse error"}`, "status 400: parse error"},
	{502, `<html>`, "status 502"},
}

func TestQuery(t *testing.T) {
	for _, tc := range replies {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, []string{"/under/api/v1/query", "a + b", "1970-01-01T00:00:01Z"}, []string{r.URL.Path, r.FormValue("query"), r.FormValue("time")})
			w.WriteHeader(tc.status)
			fmt.Fprint(w, tc.body)
		}))
		client, err := New(Options{URL: server.URL + "/under/", MaxReply: 1000})
		require.NoError(t, err)
		samples, err := client.Query(t.Context(), "a + b", time.Unix(1, 0))
		assert.Contains(t, fmt.Sprint(samples, err), tc.want)
		server.Close()
	}
}

func TestABadURLIsRefused(t *testing.T) {
	for _, url := range []string{"", "localhost:9090", "ftp://localhost", "http://", "http://%"} {
		_, err := New(Options{URL: url})
		assert.ErrorContains(t, err, "must be http or https", url)
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range replies {
		f.Add(tc.status, []byte(tc.body))
	}
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		if samples, err := parse(status, body); err != nil {
			assert.Empty(t, samples)
		} else {
			assert.Equal(t, http.StatusOK, status)
		}
	})
}
