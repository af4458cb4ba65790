package certs

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"

	"github.com/foreshore-go/foreshore/internal/canonical"
)

const (
	challengePath   = "/.well-known/acme-challenge/"
	challengeFormat = 1
	maxNameLength   = 253
)

// challenge is what the store has for a name while the authority checks it.
type challenge struct {
	Format int    `json:"format"`
	Type   string `json:"type"`
	Token  string `json:"token"`
	Answer string `json:"answer"`
}

func (m *Manager) pending(ctx context.Context, name, kind string) (c challenge, ok bool) {
	if len(name) > maxNameLength {
		return c, false
	}
	data, err := m.opts.Store.Get(ctx, challengePrefix+name)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	return c, err == nil && c.Format == challengeFormat && c.Type == kind
}

// ServeHTTP answers a pending challenge before any site's rules see it. Other tokens are the site's
// business, since its origin may order certificates too.
func (m *Manager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if token, isChallenge := strings.CutPrefix(r.URL.Path, challengePath); isChallenge && r.Method == http.MethodGet {
		if c, ok := m.pending(r.Context(), canonical.Host(r.Host), acme.ChallengeTypeHTTP01); ok && c.Token == token {
			m.challenges.Add(1)
			w.Header().Set("Content-Type", "text/plain")
			w.Header().Set("Cache-Control", "no-store")
			_, _ = io.WriteString(w, c.Answer) // the authority reports a failure
			return
		}
	}
	m.opts.Router.ServeHTTP(w, r)
}

// Certificate picks a challenge's certificate, or one that was ordered, or else leaves it to the site.
func (m *Manager) Certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name, router := canonical.Host(hello.ServerName), m.opts.Router
	if len(hello.SupportedProtos) == 1 && hello.SupportedProtos[0] == acmez.ACMETLS1Protocol {
		c, ok := m.pending(hello.Context(), name, acme.ChallengeTypeTLSALPN01)
		if !ok {
			return nil, errors.New("no challenge is pending for the name")
		}
		m.challenges.Add(1)
		return acmez.TLSALPN01ChallengeCert(acme.Challenge{Identifier: acme.Identifier{Type: "dns", Value: name}, KeyAuthorization: c.Answer})
	}
	if err := router.AwaitSites(hello.Context()); err != nil {
		return nil, err
	}
	if ordered := m.lookUp(name).certificate; ordered != nil {
		s := router.Current().Site(router.SiteOf(name))
		// A site that could not be built has no settings, and its error page must not hide behind a browser's warning.
		isOrdered := s != nil && (s.Config().ACME.Directory != "" || s.Fault != nil)
		if isOrdered && (len(s.Config().Certificates) == 0 || time.Now().Before(ordered.Leaf.NotAfter)) {
			return ordered, nil
		}
	}
	return router.Certificate(hello)
}
