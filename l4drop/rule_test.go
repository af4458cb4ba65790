package l4drop_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/packet"
)

func match(t *testing.T, text string) fingerprint.Fingerprint {
	t.Helper()
	fp, err := fingerprint.Parse(text)
	require.NoError(t, err)
	return fp
}

var datagram = packet.Header{Src: traffic.Internet4.Addr(), Dst: traffic.Site4, Protocol: packet.UDP, Length: 100}

func TestCompileNamesTheRuleAndTheFault(t *testing.T) {
	good := l4drop.Rule{ID: "good", Match: match(t, "ttl=1"), Action: l4drop.Drop}
	for _, c := range []struct {
		spoil func(*l4drop.Rule)
		want  string
	}{
		{func(r *l4drop.Rule) { r.ID = "" }, "no ID"},
		{func(r *l4drop.Rule) { r.ID = "good" }, "rule 0 has the same ID"},
		{func(r *l4drop.Rule) { r.ID = "two\nlines" }, "printable"},
		{func(r *l4drop.Rule) { r.ID = "\xff" }, "printable"},
		{func(r *l4drop.Rule) { r.ID = strings.Repeat("x", 129) }, "at most 128 bytes"},
		{func(r *l4drop.Rule) { r.Match = fingerprint.Fingerprint{} }, "fingerprint is empty"},
		{func(r *l4drop.Rule) { r.Action = 0 }, "no action"},
		{func(r *l4drop.Rule) { r.Action = 5 }, "no action"},
		{func(r *l4drop.Rule) { r.Action = l4drop.RateLimit }, "its rate is 0"},
		{func(r *l4drop.Rule) { r.Action, r.Rate = l4drop.RateLimit, 10_000_001 }, "from 1 to 10000000"},
		{func(r *l4drop.Rule) { r.Rate = 5 }, "remove the rate, or use rate-limit"},
	} {
		bad := good
		bad.ID = "bad"
		c.spoil(&bad)
		program, err := l4drop.Compile([]l4drop.Rule{good, bad})
		require.Nil(t, program)
		require.ErrorContains(t, err, "l4drop: rule 1 (")
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "\n")
	}
}

func TestLimitsOfSize(t *testing.T) {
	_, err := l4drop.Compile(make([]l4drop.Rule, 1000))
	require.Equal(t, 20, strings.Count(err.Error(), "no ID"))
	_, err = l4drop.Compile(make([]l4drop.Rule, 65537))
	require.ErrorContains(t, err, "the limit is 65536")

	rules, many := make([]l4drop.Rule, 65536), match(t, "src_port=1,3,5,7 & dst_port=1,3,5,7")
	for i := range rules {
		rules[i] = l4drop.Rule{ID: fmt.Sprint(i), Match: many, Action: l4drop.Drop}
	}
	_, err = l4drop.Compile(rules)
	require.ErrorContains(t, err, "use fewer values")

	_, err = l4drop.NewAddressList(make([]netip.Prefix, 1<<22+1))
	require.ErrorContains(t, err, "the limit is 4194304")
	_, err = l4drop.NewAddressList([]netip.Prefix{traffic.Internet4, {}})
	require.ErrorContains(t, err, "prefix 1 ")
	_, err = l4drop.New(l4drop.Options{})
	require.ErrorContains(t, err, "Chain is nil")
}

func TestActionsAsText(t *testing.T) {
	for action, name := range map[l4drop.Action]string{l4drop.Drop: "drop", l4drop.RateLimit: "rate-limit", l4drop.Allow: "allow", l4drop.Count: "count"} {
		text, err := action.MarshalText()
		require.NoError(t, err)
		require.Equal(t, name, string(text))
		var got l4drop.Action
		require.NoError(t, got.UnmarshalText([]byte(strings.ToUpper(name))))
		require.Equal(t, action, got)
	}
	require.ErrorContains(t, new(l4drop.Action).UnmarshalText([]byte("block")), "use drop, rate-limit, allow or count")
}

func TestAProgramIsImmutable(t *testing.T) {
	rules := []l4drop.Rule{{ID: "a", Match: match(t, "proto=udp"), Action: l4drop.Drop}}
	program, err := l4drop.Compile(rules)
	require.NoError(t, err)
	rules[0].Action, program.Rules()[0].Action = l4drop.Allow, l4drop.Allow
	require.Equal(t, l4drop.Drop, program.Rules()[0].Action)
}

func TestNoRulesPassEverything(t *testing.T) {
	require.Zero(t, new(l4drop.Evaluator).Evaluate(epoch, datagram, false))
	for _, program := range []*l4drop.Program{nil, {}} {
		e := evaluate(t, l4drop.Rule{ID: "a", Match: match(t, "proto=udp"), Action: l4drop.Drop})
		e.Set(program)
		require.Zero(t, e.Evaluate(epoch, datagram, false))
		require.Empty(t, e.Stats().Rules)
		require.Empty(t, program.Rules())
	}
}

func TestAddressListsTakeAnySpelling(t *testing.T) {
	for _, padding := range []int{0, 100} { // short lists are indexed, and long ones searched
		prefixes := []netip.Prefix{netip.MustParsePrefix("198.51.100.7/24"), netip.MustParsePrefix("::ffff:203.0.113.0/120")}
		for r := traffic.NewRand(1); len(prefixes) < padding; {
			prefixes = append(prefixes, netip.PrefixFrom(r.Addr(traffic.Internet6), 128))
		}
		list, err := l4drop.NewAddressList(prefixes)
		require.NoError(t, err)
		e := evaluate(t, l4drop.Rule{ID: "empty", Sources: &l4drop.AddressList{}, Action: l4drop.Drop}, l4drop.Rule{ID: "listed", Sources: list, Action: l4drop.Drop})
		for src, want := range map[string]bool{"198.51.100.0": true, "198.51.101.0": false, "203.0.113.255": true, "c633:6400::": false} {
			require.Equal(t, want, e.Evaluate(epoch, packet.Header{Src: netip.MustParseAddr(src)}, false).Drop, src)
		}
	}
}

// passes offers n packets evenly over d, and returns how many passed.
func passes(e *l4drop.Evaluator, from time.Time, d time.Duration, n int) (passed int) {
	for i := range n {
		if !e.Evaluate(from.Add(d*time.Duration(i)/time.Duration(n)), datagram, false).Drop {
			passed++
		}
	}
	return passed
}

func TestRateLimit(t *testing.T) {
	for _, rate := range []int{1, 30, 1000, 20_000} {
		rule := l4drop.Rule{ID: "limit", Match: match(t, "proto=udp"), Action: l4drop.RateLimit, Rate: rate}
		e := evaluate(t, rule, l4drop.Rule{ID: "never reached", Match: rule.Match, Action: l4drop.Drop})
		passed := passes(e, epoch, 2*time.Second, 10*rate)
		require.InDelta(t, 2.1*float64(rate), passed, 1, "the rate, and one burst")
		require.Equal(t, l4drop.RuleStats{ID: "limit", Packets: uint64(10 * rate), Bytes: uint64(1000 * rate), Dropped: uint64(10*rate - passed)}, e.Stats().Rules[0])

		later := epoch.Add(time.Hour)
		require.InDelta(t, rate/10, passes(e, later, 0, rate+5), 1, "a lull saves up a tenth of a second")
		program, err := l4drop.Compile([]l4drop.Rule{rule})
		require.NoError(t, err)
		e.Set(program)
		require.Zero(t, passes(e, later, 0, 5), "a swap grants no new burst")
		require.Equal(t, 2*rate, passes(e, later.Add(time.Hour), 3*time.Second, 2*rate), "traffic below the rate is untouched")
	}
}

func TestExpiry(t *testing.T) {
	e := evaluate(t, l4drop.Rule{ID: "a", Match: match(t, "proto=udp"), Action: l4drop.Drop, Expires: epoch})
	require.True(t, e.Evaluate(epoch.Add(-1), datagram, false).Drop)
	require.Zero(t, e.Evaluate(epoch, datagram, false))
}

func TestEvaluateDoesNotAllocate(t *testing.T) {
	e := evaluate(t, l4drop.Rule{ID: "a", Match: match(t, "length=100"), Action: l4drop.Count},
		l4drop.Rule{ID: "b", Match: match(t, "src!=192.0.2.0/24"), Action: l4drop.RateLimit, Rate: 5})
	require.Zero(t, testing.AllocsPerRun(100, func() { e.Evaluate(epoch, datagram, false) }))
}
