package crs_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/crs"
)

// The stock set refuses DELETE and PUT. This site needs the first.
func ExampleRuleset() {
	owasp, err := crs.Ruleset(crs.Options{Paranoia: 1, AllowMethods: []string{http.MethodDelete}})
	if err != nil {
		log.Fatal(err)
	}
	firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{owasp}})
	if err != nil {
		log.Fatal(err)
	}
	for _, method := range []string{http.MethodDelete, http.MethodPut} {
		verdict := firewall.Explain(httptest.NewRequest(method, "/basket/7", nil))
		fmt.Println(method, "blocked:", verdict.Blocked)
		for _, event := range verdict.Events {
			fmt.Println(event.Rule, event.Action, event.Score)
		}
	}
	// Output:
	// DELETE blocked: false
	// PUT blocked: true
	// 911100 log 5
	// 949110 block 0
}
