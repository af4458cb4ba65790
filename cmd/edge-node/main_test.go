package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/workers"
)

func TestMain(m *testing.M) {
	workers.RunIfChild()
	testscript.Main(m, map[string]func(){"edge-node": main, "test-origin": runTestOrigin})
}

// TestScripts runs the real program through the stories in testdata. $ORIGIN is a server that says hello.
func TestScripts(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "hello from "+r.URL.Path+"\n")
	}))
	t.Cleanup(origin.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ORIGIN", origin.URL)
			env.Setenv("XDG_STATE_HOME", env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": await, "fetch": fetch, "expand": expand},
	})
}

// await DIR waits for the node in DIR, and sets $HTTP to its address.
func await(ts *testscript.TestScript, _ bool, args []string) {
	var last error
	for range 3000 {
		status, err := control.FetchStatus(context.Background(), ts.MkAbs(args[0]))
		if err == nil {
			ts.Setenv("HTTP", status.Listeners.HTTP)
			return
		}
		last = err
		time.Sleep(10 * time.Millisecond)
	}
	ts.Check(last)
}

// fetch URL prints the body.
func fetch(ts *testscript.TestScript, _ bool, args []string) {
	response, err := http.Get(args[0])
	ts.Check(err)
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(errors.Join(err, response.Body.Close()))
}

// expand FILE replaces the variables in it.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}
