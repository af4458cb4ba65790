package zone

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sample = `@ 600 IN SOA ns admin ( ; with a "quote
    7 2h 1h
    2w 60 )
  NS ns
$TTL 1h

ns A 192.0.2.53
   AAAA 2001:db8::53
$ORIGIN sub.z.
www 30 CNAME @
`

func records(t *testing.T, text string) []string {
	z, err := Parse("Z", text)
	require.NoError(t, err)
	return slices.Sorted(z.Lacking(new(Zone)))
}

func TestFilesLoadAsPeopleSaveThem(t *testing.T) {
	want := []string{
		"ns.z. 3600 IN A 192.0.2.53", "ns.z. 3600 IN AAAA 2001:db8::53", "www.sub.z. 30 IN CNAME sub.z.",
		"z. 600 IN NS ns.z.", "z. 600 IN SOA ns.z. admin.z. 7 7200 3600 1209600 60",
	}
	for name, text := range map[string]string{
		"plain":             sample,
		"a byte-order mark": "\ufeff" + sample,
		"CRLF":              strings.ReplaceAll(sample, "\n", "\r\n"),
		"upper case":        strings.ToUpper(sample),
		"lower case":        strings.ToLower(sample),
		"no final newline":  strings.TrimSpace(sample),
		"tabs":              strings.ReplaceAll(sample, " ", "\t"),
		"trailing spaces":   strings.ReplaceAll(sample, "\n", "  \n"),
		"repeated records":  sample + "$ORIGIN z.\n" + strings.Replace(sample, "  NS", "  600 NS", 1),
	} {
		assert.Equal(t, want, records(t, text), name)
	}
	require.Subset(t, records(t, sample+"a 9 A 10.0.0.1\na 5 A 10.0.0.2\nt TXT \"é; (\""), []string{"a.sub.z. 5 IN A 10.0.0.1", `t.sub.z. 3600 IN TXT "\195\169; ("`})
}

func TestARepeatCountsTowardsTheLeastTTL(t *testing.T) {
	require.Contains(t, records(t, sample+"a 9 A 10.0.0.1\na 5 A 10.0.0.1"), "a.sub.z. 5 IN A 10.0.0.1")
}

func TestABadLineIsNamed(t *testing.T) {
	var large strings.Builder
	for i := range 250 {
		fmt.Fprintf(&large, " %0250d", i)
	}
	for line, want := range map[string]string{
		"a A 10.0.0.256":                        `bad A A: "10.0.0.256"`,
		"a A":                                   "",
		"a A ; nothing":                         "",
		"a MX 10":                               "",
		"a MX mail":                             "bad MX",
		"a AA 10.0.0.1":                         "not a TTL, a class or a type",
		"a A 10.0.0.1 10.0.0.2":                 "garbage",
		"a":                                     "",
		`a TXT "open`:                           "quote is not closed",
		"a TXT ( open":                          "never closed",
		"a TXT open )":                          "was not opened",
		`a TXT one \`:                           "backslash",
		"a\u00a0A 10.0.0.1":                     "U+00A0",
		"a TXT “curly”":                         "U+201C",
		"a CH A 10.0.0.1":                       "only IN",
		"a 4000000000 A 10.0.0.1":               "TTL is over",
		"a.other. A 10.0.0.1":                   "outside the zone",
		"www A 10.0.0.1":                        "has a CNAME",
		"www CNAME other":                       "has a CNAME",
		"z. SOA ns admin 8 1 1 1 1":             "only one SOA",
		"a SOA ns admin 8 1 1 1 1":              "the zone is z.",
		"* NS ns":                               "wildcard",
		"a NSEC b A":                            "DNSSEC",
		"a DS 1 13 2 xyz":                       "bad DS",
		`a TYPE41 \# 0`:                         "",
		`a NS \# 0`:                             "",
		"a TXT" + large.String():                "too much for one answer",
		strings.Repeat("a", 64) + " A 10.0.0.1": "",
		strings.Repeat("a.", 126) + "a A 10.0.0.1": "",
		"$INCLUDE other.zone":                      "$INCLUDE is not supported",
		"$GENERATE 1-9 a$ A 10.0.0.$":              "$GENERATE is not supported",
		"$TTL soon":                                "TTL",
		"$TTL":                                     "one value",
		"$TLL 5":                                   "not a directive",
	} {
		for _, rest := range []string{"", "\n; more\nb A 10.0.0.1\n"} {
			_, err := Parse("z", sample+line+rest)
			var fault *Error
			if assert.ErrorAs(t, err, &fault, "%.50s", line) {
				assert.Equal(t, 11, fault.Line, "%.50s: %v", line, err)
				assert.Contains(t, fault.Message, want)
			}
		}
	}
	for text, want := range map[string]string{"": "needs an SOA", "@ SOA ns admin 1 1 1 1 1": "needs an NS", " NS ns": "needs a name"} {
		_, err := Parse("z", text)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample + "* MX 1 a\\.b\nd DNAME other.\n_s SRV 1 2 3 .\nu TYPE999 \\# 1 00\n")
	f.Fuzz(func(t *testing.T, text string) {
		z, err := Parse("z", text)
		if err != nil {
			var fault *Error
			require.ErrorAs(t, err, &fault)
			require.LessOrEqual(t, fault.Line, strings.Count(text, "\n")+1)
			return
		}
		count := 0
		for node := range z.Nodes() {
			require.Equal(t, node, z.Node(node.Name()))
			require.True(t, node.Name().IsWithin(z.Origin()))
			for set := range node.Sets {
				count += set.Count()
			}
		}
		require.Len(t, slices.Collect(z.Lacking(new(Zone))), count)
		require.Equal(t, z.Records(), count)
		require.LessOrEqual(t, z.NegativeTTL(), z.SOA().TTL())
	})
}

func TestNoRecordMayBeBelowADNAME(t *testing.T) {
	for lines, want := range map[string]string{
		"old DNAME new.\na.b.old A 10.0.0.1": "line 12: a.b.old.sub.z. is below the DNAME of old.sub.z. on line 11",
		"*.old A 10.0.0.1\nOLD DNAME new.":   "line 11: *.old.sub.z. is below the DNAME of old.sub.z. on line 12",
		"z. DNAME new.":                      "line 7: ns.z. is below the DNAME of z. on line 11",
	} {
		_, err := Parse("z", sample+lines)
		assert.ErrorContains(t, err, want)
	}
	assert.Contains(t, records(t, sample+"old DNAME new.\nold A 10.0.0.1\nbold A 10.0.0.2"), "old.sub.z. 3600 IN A 10.0.0.1")
}
