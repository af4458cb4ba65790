//go:build unix

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scriptedShop writes a Worker whose handler has this body, with a secret and a table that has this word.
func (f *fleet) scriptedShop(fetch, word string) string {
	f.write("worker.js", "export default { async fetch(request, env, ctx) { "+fetch+" } }")
	f.write("key", "swordfish")
	f.write("table.json", fmt.Sprintf(`{"catchword": %q}`, word))
	return strings.Replace(f.site("shop", "origin"), "}]}", "}], worker: {script: worker.js, secrets: {KEY: key}, kv: {T: table.json}}}", 1)
}

const saysItsWord = `return new Response(await env.T.get("catchword") + "/" + env.KEY.length)`

func TestAWorkerThatThrowsRollsBackFromTheFirstNode(t *testing.T) {
	f := newFleet(t, func(f *fleet) string { return "sites:\n" + f.scriptedShop(saysItsWord, "mussel") }, "a", "b, probation: 1h")
	a, b := f.nodes["a"], f.nodes["b"]
	const plan = "max_failure_increase: 5%, latency_slack: 1s, stages: [{node: b, soak: 100ms}, {soak: 100ms}]"
	for name, fetch := range map[string]string{
		"at once":                    `throw new Error("oh")`,
		"with the request passed on": `ctx.passThroughOnException(); throw new Error("oh")`,
	} {
		stop := f.browse("shop")
		output, err := a.run("apply", f.next(plan, f.scriptedShop(fetch, "limpet")))
		assert.Error(t, err, name)
		assert.Regexp(t, `rolled back in stage 1: .*fail`, output, name)
		assert.Equal(t, []string{"mussel/9"}, slices.Collect(maps.Keys(stop()["a"])), name)
		f.await("b to go back", func() bool { return b.says("shop") == "mussel/9" })
	}

	stop := f.browse("shop")
	f.write("said", b.mustRun("apply", f.next(plan, f.scriptedShop(saysItsWord, "winkle")))+b.mustRun("status", "--json"))
	for name, counts := range stop() {
		assert.Subset(t, []string{"mussel/9", "winkle/9"}, slices.Collect(maps.Keys(counts)))
		assert.Equal(t, "winkle/9", f.nodes[name].says("shop"))
	}
	b.mustRun("store", "backup", "backup")
	a.stop()
	b.stop()
	b.start()
	assert.Equal(t, "winkle/9", b.says("shop"), "with its root gone")
	f.assertNowhere([]string{"swordfish", "catchword", "winkle"}, "a", "b", "a.log", "b.log", "backup", "said")
}

func TestANodeRevertsAWorkerThatThrows(t *testing.T) {
	f := &fleet{t: t, dir: t.TempDir(), origin: "http://127.0.0.1:1"}
	n := f.alone("a", "probation: 15s", "sites:\n"+f.scriptedShop(saysItsWord, "mussel"))
	n.mustRun("apply", f.next("", f.scriptedShop(`throw new Error("oh")`, "limpet")))
	require.Equal(t, "500", n.says("shop"))
	f.await("the node to revert", func() bool { return n.says("shop") == "mussel/9" })
}
