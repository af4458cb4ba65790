package conformance

import (
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

const (
	host  = "shop.example"
	shop  = "Teapots & Co"
	token = "a secret of the shop"
)

var show = flag.Bool("show", false, "print workerd's answers")

func TestMain(m *testing.M) {
	workers.RunIfChild()
	os.Exit(m.Run())
}

func TestScriptsAnswerAsInWorkerd(t *testing.T) {
	scripts := readScripts(t)
	require.GreaterOrEqual(t, len(scripts), 60)
	origin := httptest.NewServer(newOrigin())
	t.Cleanup(origin.Close)
	peers := startWorkerd(t, scripts, origin)
	runtime := newRuntime(t, origin)
	for i, s := range scripts {
		t.Run(s.name, func(t *testing.T) {
			var want []answer
			for _, v := range s.visits {
				a := ask(t, peers[i], v)
				if *show {
					fmt.Printf("== %s: %s %s\n%d %v\n%.20000s\n", s.name, v.method, v.target, a.status, a.header, a.body)
				}
				require.Equal(t, strings.Replace(v.outcome, "error", "500", 1), a.outcome(), "workerd's answer to %s %s", v.method, v.target)
				want = append(want, a)
			}
			ours := serve(t, runtime, s, origin)
			for j, v := range s.visits {
				compare(t, v, want[j], ask(t, ours, v))
			}
		})
	}
}

func newRuntime(t *testing.T, origin *httptest.Server) *workers.Runtime {
	runtime, err := workers.New(workers.Options{
		Logger:          slog.New(slog.NewTextHandler(t.Output(), nil)),
		AllowedNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, origin.Listener.Addr().String())
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, runtime.Close()) })
	return runtime
}

// serve gives a script three ways to the origin: as its own host, as another site, and over the network at env.REMOTE.
func serve(t *testing.T, runtime *workers.Runtime, s script, origin *httptest.Server) (address string) {
	worker, err := runtime.Load(t.Context(), workers.Script{
		Name: s.name, Source: s.source,
		Variables: map[string]string{"SHOP": shop, "REMOTE": origin.URL},
		Secrets:   map[string]string{"TOKEN": token},
		KV:        map[string]workers.KV{"STORE": content},
		Limits:    workers.Limits{CPUTime: 20 * time.Second, Subrequests: 200},
		Route: func(to string) (http.Handler, bool) {
			if to == host {
				return nil, true
			}
			return origin.Config.Handler, false
		},
	})
	require.NoError(t, err)
	server := httptest.NewServer(worker.Handler(origin.Config.Handler))
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, worker.Close())
	})
	return server.Listener.Addr().String()
}

type answer struct {
	status int
	header map[string]string
	length string
	body   string // decoded
	cut    bool
}

func (a answer) outcome() string {
	if a.cut {
		return "cut"
	}
	return strconv.Itoa(a.status)
}

func ask(t *testing.T, address string, v visit) answer {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, v.method, "http://"+address+v.target, strings.NewReader(v.body))
	require.NoError(t, err)
	request.Host, request.Header = host, v.header
	transport := &http.Transport{DisableCompression: true}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()

	a := answer{status: response.StatusCode, header: map[string]string{}, length: response.Header.Get("Content-Length")}
	for name, values := range response.Header {
		switch name {
		case "Date", "Content-Length":
		case "Set-Cookie":
			a.header[name] = strings.Join(values, "\n")
		default:
			a.header[name] = strings.Join(values, ", ")
		}
	}
	var from io.Reader = response.Body
	if a.header["Content-Encoding"] == "gzip" { // two compressors give different bytes
		from, err = gzip.NewReader(from)
		require.NoError(t, err)
		a.length = ""
	}
	body, err := io.ReadAll(from)
	require.NoError(t, ctx.Err())
	a.body, a.cut = string(body), err != nil
	return a
}

func compare(t *testing.T, v visit, want, got answer) {
	t.Helper()
	request := v.method + " " + v.target
	if !assert.Equal(t, want.outcome(), got.outcome(), request) || v.outcome == "error" {
		return
	}
	assert.Equal(t, want.header, got.header, request)
	switch {
	case want.cut:
	case want.body != got.body:
		t.Errorf("%s: the bodies differ\n%s", request, differences(want.body, got.body))
	case want.length != "": // net/http may know the length of a body that workerd sends in chunks
		assert.Equal(t, want.length, got.length, "the Content-Length for %s", request)
	}
}

func differences(want, got string) string {
	const pair = "workerd: %.2000s\nours:    %.2000s\n"
	wanted, gotten := strings.Split(want, "\n"), strings.Split(got, "\n")
	if len(wanted) != len(gotten) {
		return fmt.Sprintf(pair, want, got)
	}
	var all strings.Builder
	for i := range wanted {
		if wanted[i] != gotten[i] {
			fmt.Fprintf(&all, pair, wanted[i], gotten[i])
		}
	}
	return all.String()
}
