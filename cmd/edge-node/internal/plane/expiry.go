package plane

import (
	"fmt"
	"slices"
	"strings"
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
	for _, t := range version.Touched(stable, earlier) {
		if !t.IsInBoth() || t.IsZone() || t.Before == t.After {
			continue
		}
		next, err := r.compiler.rules.SiteWithoutWAF(t.After, r.compiler.load)
		if err != nil || !slices.ContainsFunc(next.Certificates, func(c config.Certificate) bool { return !now.Before(c.Expiry()) }) {
			continue
		}
		current, _ := r.compiler.rules.SiteWithoutWAF(t.Before, r.compiler.load)
		if name, file := lostName(&current, &next, now); name != "" {
			return fmt.Errorf("in %s, the certificate of site %s for %s (%s) expired on %s: undo the change in the file and apply that, or add --allow-expired",
				to.ID, t.Name, name, file.CertFile, file.Expiry().UTC().Format(time.DateOnly))
		}
	}
	return nil
}

// lostName returns a name that has a valid certificate in current, and in next only file, which has expired.
func lostName(current, next *config.Site, now time.Time) (name string, file config.Certificate) {
	isValid := func(s *config.Site, name string) bool {
		return slices.Contains(s.ACMENames(), name) || slices.ContainsFunc(s.Certificates, func(c config.Certificate) bool {
			return now.Before(c.Expiry()) && c.Covers(name)
		})
	}
	for _, file := range next.Certificates {
		names := next.Hosts
		if slices.ContainsFunc(names, func(host string) bool { return strings.HasPrefix(host, "*") }) {
			names = slices.Concat(names, file.Names())
		}
		for _, name := range names {
			if file.Covers(name) && !isValid(next, name) && isValid(current, name) {
				return name, file
			}
		}
	}
	return "", file
}
