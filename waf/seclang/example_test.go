package seclang_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/seclang"
)

func ExampleCompile() {
	rules, err := seclang.Compile(seclang.Text("site.conf",
		`SecRule ARGS:debug "@streq on" "id:1001,phase:1,t:lowercase,deny,status:404,msg:'No debugging'"`))
	if err != nil {
		log.Fatal(err)
	}
	firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{rules}})
	if err != nil {
		log.Fatal(err)
	}
	verdict := firewall.Explain(httptest.NewRequest(http.MethodGet, "/?debug=ON", nil))
	fmt.Println(verdict.Status, verdict.Events[0].Field, verdict.Events[0].Message)
	// Output: 404 ARGS:debug No debugging
}
