package seclang_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/internal/waftest"
	"github.com/foreshore-go/foreshore/waf/seclang"
)

func load(t *testing.T, sources ...seclang.Source) *waf.Firewall {
	t.Helper()
	ruleset, err := seclang.Compile(sources...)
	require.NoError(t, err)
	return waftest.New(t, waf.Options{}, ruleset)
}

// Each story is some rules, and then lines of "> TARGET [FORM] = RULES [STATUS]".
func TestStories(t *testing.T) {
	content, err := os.ReadFile("testdata/stories.conf")
	require.NoError(t, err)
	for _, story := range strings.Split(string(content), "\n## ")[1:] {
		name, story, _ := strings.Cut(story, "\n")
		t.Run(name, func(t *testing.T) {
			parts := strings.Split(story, "\n> ")
			require.Greater(t, len(parts), 1)
			firewall := load(t, seclang.Text(name, parts[0]))
			for _, line := range parts[1:] {
				sent, want, _ := strings.Cut(line, " =")
				request := func() *http.Request {
					if target, form, posted := strings.Cut(sent, " "); posted {
						return waftest.Post(target, waftest.Form, form)
					}
					return waftest.Get(sent)
				}
				got := waftest.Fired(firewall, request())
				if e := firewall.Explain(request()); e.Blocked {
					got += fmt.Sprintf(" [%d]", e.Status)
				}
				assert.Equal(t, strings.TrimSpace(want), got, sent)
			}
		})
	}
}

func TestEventsAndRedirects(t *testing.T) {
	firewall := load(t, seclang.Text("", `SecRule ARGS "@rx (b+)c" "id:7,capture,t:lowercase,redirect:/help?r=%{rule.id},\
		msg:'It\'s %{TX.1}, in %{MATCHED_VAR_NAME}',logdata:%{ARGS.token},severity:4,tag:a,setvar:tx.inbound_anomaly_score_pl2=+3"`))
	r := waftest.Get("/?token=x&q=aBBcd")
	assert.Equal(t, []waf.Event{{
		Rule: "7", Action: waf.Block, Message: "It's bb, in ARGS:q", Field: "ARGS:q", Value: "bbc", Score: 3,
		Data: "[masked]", Severity: "WARNING", Tags: []string{"a"},
	}}, firewall.Explain(r).Events)
	response := waftest.Serve(firewall, r)
	assert.Equal(t, 302, response.Code)
	assert.Equal(t, "/help?r=7", response.Header().Get("Location"))
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	files := fstest.MapFS{
		"main.conf":         {Data: []byte("\ufeffinclude rules/*.conf\r\nIncludeOptional none/*.conf\r\nIncludeOptional none.conf")},
		"rules/1.conf":      {Data: []byte("SECRULE args \\ \r\n\t'@pmFromFile words.data' \\\r\n# a note\r\n\t\"id:'1', \\\r\n pass\"\r\n")},
		"rules/2.conf":      {Data: []byte("# old line ends\r" + `SecRule REMOTE_ADDR "@ipMatchFromFile /networks.data" id:2`)},
		"rules/words.data":  {Data: []byte("\ufeff# comment\r\n\r\n\ufeffTwo Words\r\n")},
		"networks.data":     {Data: []byte("::1\n192.0.2.9/24")},
		"rules/ignored.bak": {Data: []byte("?")},
	}
	assert.Equal(t, "1 2", waftest.Fired(load(t, seclang.Files(files, "main.conf")), waftest.Get("/?a=two+words")))

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	assert.Equal(t, "1", waftest.Fired(load(t, seclang.Files(nil, filepath.Join(dir, "rules", "1.*"))), waftest.Get("/?a=two+words&b=comment")))
}

func TestEveryProblemIsReportedWithItsPlace(t *testing.T) {
	content, err := os.ReadFile("testdata/faults.conf")
	require.NoError(t, err)
	files := fstest.MapFS{"faults.conf": {Data: content}}
	_, err = seclang.Compile(seclang.Files(files, "faults.conf"), seclang.Files(files, "missing.conf"))
	require.Error(t, err)
	want, readErr := os.ReadFile("testdata/faults.txt")
	require.NoError(t, readErr)
	assert.Equal(t, string(want), err.Error()+"\n")
}

func TestLoadingIsBounded(t *testing.T) {
	many := func(count int, format string) seclang.Source {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format+"\n", i+1)
		}
		return seclang.Text("many", text.String())
	}
	loop := fstest.MapFS{"a.conf": {Data: []byte("Include a.conf\nInclude a.conf\nInclude a.conf")}}
	for want, source := range map[string]seclang.Source{
		"include itself":           seclang.Files(loop, "a.conf"),
		"may have 10000 rules":     many(10_001, "SecAction id:%d"),
		"32 MiB":                   seclang.Text("big", strings.Repeat("#", 32<<20+1)),
		"UTF-16":                   seclang.Text("wide", "\xff\xfeS\x00"),
		"save it as UTF-8":         seclang.Text("wide, with no mark", "#\x00 \x00"),
		"is not a file":            seclang.Files(loop, "."),
		"initcol is not supported": seclang.Text("live", "SecAction id:1,initcol:ip=a"),
	} {
		_, err := seclang.Compile(source)
		assert.ErrorContains(t, err, want)
	}
	_, err := seclang.Compile(many(5000, "Nonsense %d"))
	assert.Equal(t, 1000, strings.Count(err.Error(), "waf: "))
}

func TestRulesCannotMultiplyMemory(t *testing.T) {
	for _, rule := range []string{
		`SecRule ARGS "@rx x" "id:1,deny` + strings.Repeat(",t:hexEncode", 32) + `"`,
		`SecAction "id:1,deny,setvar:tx.a=ab` + strings.Repeat(",setvar:tx.a=%{tx.a}%{tx.a}", 60) + `"`,
		`SecAction "id:1,nolog,setvar:tx.a=ab` + strings.Repeat(",setvar:tx.a=%{tx.a}%{tx.a}", 60) + `"` + "\nSecAction id:2,deny",
		`SecRule ARGS . "id:1,deny,chain"` + strings.Repeat("\nSecRule MATCHED_VARS|MATCHED_VARS_NAMES . chain", 30) + "\nSecRule ARGS .",
	} {
		ruleset, err := seclang.Compile(seclang.Text("", rule))
		require.NoError(t, err)
		assert.Equal(t, "limit:work", waftest.Fired(waftest.New(t, waf.Options{Limits: waf.Limits{Work: 1e6}}, ruleset), waftest.Get("/?a=b")))
	}
}

// The rule that took Cloudflare down on 2 July 2019.
const outage = `(?:(?:\"|'|\]|\}|\\|\d|(?:nan|infinity|true|false|null|undefined|symbol|math)|\x60|\-|\+)+[)]*;?((?:\s|-|~|!|\{\}|\|\||\+)*.*(?:.*=.*)))`

func TestTheOutageRuleCostsInProportionToAHeader(t *testing.T) {
	modSecurity, err := seclang.Compile(seclang.Text("", `SecRule REQUEST_HEADERS "@rx `+outage+`" "id:1,phase:1,deny,capture"`))
	require.NoError(t, err)
	own := waftest.Compile(t, waf.Rule{ID: "1", Expression: `any(http.request.headers.values[*] matches "` + outage + `")`, Action: waf.Block})
	for _, ruleset := range []*waf.Ruleset{modSecurity, own} {
		firewall := waftest.New(t, waf.Options{}, ruleset)
		for _, shape := range []struct{ start, fill, end, fired string }{{"math ", "x", "", ""}, {"=", "1", "", ""}, {"math x=", "x", "", "1"}, {"", "1", "=", "1"}} {
			work := func(length int) uint64 {
				r := waftest.Get("/", "X-Long: "+shape.start+strings.Repeat(shape.fill, length)+shape.end)
				require.Equal(t, shape.fired, waftest.Fired(firewall, r))
				return firewall.Explain(r).Work
			}
			for length := 1 << 10; length < 64<<10; length *= 2 {
				assert.LessOrEqual(t, work(2*length), 2*work(length)+100, "%+v at %d", shape, length)
			}
			assert.Less(t, work(64<<10), uint64(100*64<<10))
		}
	}
}

func TestTheCoreRuleSetLoadsFromItsOwnFiles(t *testing.T) {
	setup, err := fs.ReadFile(coreruleset.FS, "@crs-setup.conf.example")
	require.NoError(t, err)
	firewall := load(t, seclang.Text("setup", string(setup)), seclang.Files(coreruleset.FS, "@owasp_crs/*.conf"))
	assert.Equal(t, "930100 930110 949110 980170", waftest.Fired(firewall, waftest.Get("/?file=../../a")))
}

func FuzzCompile(f *testing.F) {
	for _, name := range []string{"testdata/stories.conf", "testdata/faults.conf"} {
		content, err := os.ReadFile(name)
		require.NoError(f, err)
		for story := range strings.SplitSeq(string(content), "\n## ") {
			rules, _, _ := strings.Cut(story, "\n> ")
			f.Add("#" + rules)
		}
	}
	f.Fuzz(func(t *testing.T, rules string) {
		ruleset, err := seclang.Compile(seclang.Text("f", rules))
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "waf: f:"))
			return
		}
		if firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{ruleset}, Limits: waf.Limits{Work: 1e6}}); err == nil {
			waftest.Serve(firewall, waftest.Post("/a?a=1&b=%27x", waftest.Form, "a=2&c=<b>", "Cookie: a=b"))
			for _, rule := range firewall.Stats().Rules {
				require.False(t, rule.ID == "limit:panic" && rule.Matches > 0)
			}
		}
	})
}
