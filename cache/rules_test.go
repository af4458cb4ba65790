package cache_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// TestStories plays testdata/*.txt, from memory and with a restart before every request.
// A blank line ends a story, and its first line is its name. In the others, | separates fields:
//
//	policy NAME=VALUE...             the policy from now on
//	wait DURATION
//	origin STATUS BODY | FIELD...    the origin's next answer, which must be asked for
//	> [METHOD] TARGET | FIELD...     a request
//	^ TARGET | FIELD...              what the origin was last sent; a field with no value is absent
//	< STATUS BODY | FIELD...         what the client got; - is no body
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for story := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			lines := strings.Split(story, "\n")
			inBubble(t, lines[0], func(t *testing.T) { play(t, lines[1:], "") })
			inBubble(t, lines[0]+" on disk", func(t *testing.T) { play(t, lines[1:], t.TempDir()) })
		}
	}
}

func play(t *testing.T, lines []string, dir string) {
	var (
		policy  cache.Policy
		answers [][]string
		asked   *http.Request
		got     cachetest.Result
	)
	origin := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked = r; !assert.NotEmpty(t, answers, "the origin was asked for %s", r.RequestURI) {
			return
		}
		answer := answers[0]
		answers = answers[1:]
		code, body, _ := strings.Cut(answer[0], " ")
		status, err := strconv.Atoi(code)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		cachetest.Add(w.Header(), answer[1:]...)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
	opts := cache.Options{Dir: dir, Name: "c", Policy: func(*http.Request) cache.Policy { return policy }}
	c := open(t, opts)
	for _, line := range lines {
		verb, rest, _ := strings.Cut(line, " ")
		parts := strings.Split(rest, " | ")
		switch verb {
		case "policy":
			policy = parsePolicy(t, rest)
		case "wait":
			time.Sleep(duration(t, rest))
		case "origin":
			answers = append(answers, parts)
		case ">":
			if dir != "" {
				c.Close()
				c = open(t, opts)
			}
			got = get(c.Handler(origin), parts[0], parts[1:]...)
			synctest.Wait()
			require.Empty(t, answers, "%s: the origin was not asked", line)
		case "^":
			assert.Equal(t, parts[0], asked.URL.RequestURI(), line)
			hasFields(t, asked.Header, parts[1:], line)
		case "<":
			require.Equal(t, parts[0], fmt.Sprint(got.Status, " ", cmp.Or(strings.Split(got.Body, "\n")[0], "-")), line)
			hasFields(t, got.Header, parts[1:], line)
		default:
			require.Fail(t, "unknown line", line)
		}
	}
}

func hasFields(t *testing.T, h http.Header, fields []string, line string) {
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ":")
		assert.Equal(t, strings.TrimSpace(value), strings.Join(h.Values(name), ", "), line)
	}
}

func duration(t *testing.T, text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(t, err)
	return d
}

func parsePolicy(t *testing.T, text string) (p cache.Policy) {
	durations := map[string]*time.Duration{"lifetime": &p.Lifetime, "default": &p.DefaultLifetime, "swr": &p.StaleWhileRevalidate, "sie": &p.StaleIfError}
	flags := map[string]*bool{"bypass": &p.Bypass, "supply": &p.SupplyLastModified, "ignore": &p.IgnoreClientDirectives}
	texts := map[string]*string{"target": &p.Target, "partition": &p.Partition}
	for _, setting := range strings.Fields(text) {
		switch name, value, _ := strings.Cut(setting, "="); {
		case durations[name] != nil:
			*durations[name] = duration(t, value)
		case flags[name] != nil:
			*flags[name] = true
		default:
			*texts[name] = value
		}
	}
	return p
}
