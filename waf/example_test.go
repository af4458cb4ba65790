package waf_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/foreshore-go/foreshore/waf"
)

func Example() {
	own, err := waf.Compile([]waf.Rule{{ID: "no-admin", Expression: `http.request.uri.path contains "/admin"`, Action: waf.Block}})
	if err != nil {
		log.Fatal(err)
	}
	firewall, err := waf.New(waf.Options{
		Rulesets: []*waf.Ruleset{own},
		OnEvent:  func(_ *http.Request, e waf.Event) { fmt.Println(e.Rule, e.Field, e.Value) },
	})
	if err != nil {
		log.Fatal(err)
	}
	response := httptest.NewRecorder()
	firewall.Handler(http.NotFoundHandler()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/x/../%61dmin", nil))
	fmt.Println(response.Code)
	// Output:
	// no-admin http.request.uri.path /admin
	// 403
}

// The host says what kind of client it is, and is asked only when a rule needs to know.
func ExampleOptions_lookupBot() {
	rules, err := waf.Compile([]waf.Rule{{ID: "no-training", Expression: `bot.purpose eq "training"`, Action: waf.Block}})
	if err != nil {
		log.Fatal(err)
	}
	firewall, err := waf.New(waf.Options{
		Rulesets: []*waf.Ruleset{rules},
		LookupBot: func(r *http.Request, _ netip.Addr) waf.Bot {
			if r.UserAgent() == "Tidebot" {
				return waf.Bot{Name: "Tidebot", Purpose: "training"}
			}
			return waf.Bot{}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, agent := range []string{"Firefox", "Tidebot"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("User-Agent", agent)
		fmt.Println(agent, "blocked:", firewall.Explain(r).Blocked)
	}
	// Output:
	// Firefox blocked: false
	// Tidebot blocked: true
}
