// Package peer sets Coraza up as crs.Ruleset sets this firewall up.
package peer

import (
	"fmt"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
)

// New loads Coraza's recommended configuration and the Core Rule Set, with directives of the caller's between them.
// It writes no audit log and, like crs.Ruleset, no summary of the scores.
func New(paranoia int, directives string) (coraza.WAF, error) {
	return load(paranoia, directives, "")
}

// NewForRequests blocks at paranoia 1 and, like crs.Ruleset by default, has none of the rules for responses.
func NewForRequests() (coraza.WAF, error) {
	return load(1, "SecRuleEngine On\nSecResponseBodyAccess Off", "SecRuleRemoveById 950000-959999")
}

func load(paranoia int, before, after string) (coraza.WAF, error) {
	return coraza.NewWAF(coraza.NewWAFConfig().WithRootFS(coreruleset.FS).WithDirectives(fmt.Sprintf(`
		Include @coraza.conf-recommended
		Include @crs-setup.conf.example
		SecAuditEngine Off
		SecAction "id:900991,phase:1,pass,nolog,setvar:tx.blocking_paranoia_level=%d,setvar:tx.reporting_level=0"
		%s
		Include @owasp_crs/*.conf
		%s`, paranoia, before, after)))
}
