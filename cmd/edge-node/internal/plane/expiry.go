package plane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/rollout"
)

// checkExpiries refuses to go back past a renewal: that would shut out the visitors of a site which may have nothing
// to do with the rollback. What it cannot read, it lets pass.
func (r *root) checkExpiries(to rollout.Version, now time.Time) error {
	_, stable, stableErr := r.stable()
	_, earlier, earlierErr := r.compiler.manifestOf(to.Data)
	if stableErr != nil || earlierErr != nil {
		return nil
	}
	touched := slices.DeleteFunc(version.Touched(stable, earlier), func(t version.Touch) bool { return t.IsZone() || t.Before == t.After })
	byHost := sync.OnceValue(func() map[string]*config.Site { // since a site may have been renamed, or a host moved
		sites := map[string]*config.Site{}
		for _, t := range touched {
			s := r.siteOrNone(t.Before)
			for _, host := range s.Hosts {
				sites[host] = s
			}
		}
		return sites
	})
	for _, t := range touched {
		next := r.siteOrNone(t.After)
		for _, file := range next.Certificates {
			if now.Before(file.Expiry()) {
				continue
			}
			for _, name := range namesServed(next, file) {
				_, parent, _ := strings.Cut(name, ".")
				current := cmp.Or(byHost()[name], byHost()["*."+parent], byHost()[config.AnyHost])
				if current != nil && isValidFor(current, name, now) && !isValidFor(next, name, now) {
					return fmt.Errorf("in %s, the certificate of site %s for %s (%s) expired on %s: undo the change in the file and apply that, or add --allow-expired",
						to.ID, t.Name, name, file.CertFile, file.Expiry().UTC().Format(time.DateOnly))
				}
			}
		}
	}
	return nil
}

// siteOrNone returns an empty site for a source that is zero, or does not read.
func (r *root) siteOrNone(source config.Hash) *config.Site {
	if source == (config.Hash{}) {
		return new(config.Site)
	}
	s, _ := r.compiler.rules.SiteWithoutWAF(source, r.compiler.load)
	return &s
}

// namesServed returns the names for which a site may present a certificate.
func namesServed(s *config.Site, file config.Certificate) []string {
	names := slices.Clone(s.Hosts)
	if slices.ContainsFunc(names, func(host string) bool { return strings.HasPrefix(host, "*") }) {
		names = append(names, file.Names()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !file.Covers(name) })
}

func isValidFor(s *config.Site, name string, now time.Time) bool {
	return slices.Contains(s.ACMENames(), name) ||
		slices.ContainsFunc(s.Certificates, func(c config.Certificate) bool { return now.Before(c.Expiry()) && c.Covers(name) })
}
