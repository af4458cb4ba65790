// Package admin serves a node's metrics, status and dashboard to whoever has its token. Nothing here changes the node.
package admin

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/dashboard"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/server"
)

const (
	defaultTokenFile = "admin.token"
	maxConnections   = 64
)

// Options configures a Server.
type Options struct {
	Address string
	// TokenFile defaults to one in Dir, which is made if it is missing.
	TokenFile string
	Dir       *datadir.Dir
	Status    func() control.Status
	// Dashboard is first read at Serve.
	Dashboard dashboard.Source
	// Process may be nil.
	Process *handover.Process
	Logger  *slog.Logger
}

// Server is the admin listener.
type Server struct {
	http     *http.Server
	listener net.Listener
	board    *dashboard.Dashboard
	serving  sync.WaitGroup
}

// Listen opens the listener on the calling goroutine. Callers queue until Serve.
func Listen(opts Options) (*Server, error) {
	token, err := loadToken(opts)
	if err != nil {
		return nil, fmt.Errorf("the admin token: %w", err)
	}
	listener, err := server.ListenTCP(opts.Process, "admin", opts.Address)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metricsHandler(opts.Status))
	routes.Handle("GET "+control.StatusPath, control.StatusHandler(opts.Status))
	board := dashboard.New(opts.Dashboard, opts.Address)
	guard := func(next http.Handler) http.Handler { return requireToken(token, next) }
	return &Server{
		board:    board,
		listener: netutil.LimitListener(listener, maxConnections),
		http: &http.Server{
			Handler:        board.Handler(guard, guard(routes)),
			ReadTimeout:    5 * time.Second,
			WriteTimeout:   30 * time.Second,
			MaxHeaderBytes: 16 << 10,
			ErrorLog:       slog.NewLogLogger(opts.Logger.Handler(), slog.LevelWarn),
		},
	}, nil
}

// Addr returns the bound address.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Serve starts answering, and returns.
func (s *Server) Serve() {
	s.board.Start()
	s.serving.Go(func() {
		_ = s.http.Serve(s.listener) // ends with Close; the sites do not depend on it
	})
}

// Retire leaves further requests to a successor. Those in progress go on until Close.
func (s *Server) Retire() {
	s.listener.Close()
	s.http.SetKeepAlivesEnabled(false)
}

// Close stops the listener and its connections.
func (s *Server) Close() {
	s.http.Close()
	s.listener.Close()
	s.serving.Wait()
	s.board.Close()
}

func loadToken(opts Options) (string, error) {
	if opts.TokenFile != "" {
		return config.LoadToken(opts.TokenFile)
	}
	token, err := config.LoadToken(opts.Dir.File(defaultTokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		token = rand.Text()
		err = opts.Dir.WriteFile(defaultTokenFile, []byte(token+"\n"))
		opts.Logger.Info("made a token for the admin listener", "file", opts.Dir.File(defaultTokenFile))
	}
	return token, err
}

func requireToken(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token)) // hashed, so that timing does not tell its length
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(offered)))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Bearer realm="edge-node"`)
			w.Header().Set("Connection", "close")
			http.Error(w, `Send "Authorization: Bearer TOKEN". The token is in node.admin_token_file, or else in `+
				defaultTokenFile+" in the data directory.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
