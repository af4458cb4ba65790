//go:build unix

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func oneShop(f *fleet) string { return "sites:\n" + f.site("shop", "one") }

func (f *fleet) next(plan string, sites ...string) string {
	f.write("next.yaml", "version: 1\nrollout: {"+plan+"}\nsites:\n"+strings.Join(sites, ""))
	return "next.yaml"
}

// quick is a plan that needs no traffic.
const quick = "skip_traffic: true, stages: [{soak: 10ms}]"

func TestAnOriginThatFailsEveryRequestRollsBackFromTheFirstNode(t *testing.T) {
	// A long probation leaves the finding to the gate.
	f := newFleet(t, oneShop, "a", "b, stage: canary, probation: 1h", "c")
	a, b, c := f.nodes["a"], f.nodes["b"], f.nodes["c"]
	stop := f.browse("shop")
	output, err := c.run("apply", f.next("", f.site("shop", "broken")), "-m", "Move the origin")
	assert.Error(t, err)
	assert.Regexp(t, `(?s)\+ +- host_header: broken.*stage canary \(1 of 4\).*v2-\w+ was rolled back in stage canary: .*fail`, output)
	for range 20 {
		assert.Equal(t, "one", b.says("shop"))
	}
	answers := stop()
	t.Log(answers)
	assert.Positive(t, answers["b"]["500"])
	for _, name := range []string{"a", "c"} {
		assert.Len(t, answers[name], 1, "only the old origin answers on %s, though the cache is shared", name)
	}
	assert.Regexp(t, `v2-\w+ .* rolled back +Move the origin`, a.mustRun("history"))

	// A good change passes the same gate.
	stop = f.browse("shop")
	plan := "max_failure_increase: 5%, latency_slack: 1s, stages: [{stage: canary, soak: 100ms}, {soak: 100ms}]"
	assert.Regexp(t, `(?s)stage 1 \(1 of 2\).*stage 2 \(2 of 2\).*v3-\w+ is complete`, b.mustRun("apply", f.next(plan, f.site("shop", "two"))))
	for name, counts := range stop() {
		assert.Zero(t, counts["500"])
		assert.Equal(t, "two", f.nodes[name].says("shop"))
	}
	f.await("the cache to be shared again", func() bool {
		path := fmt.Sprint("/", fleetPaths.Add(1))
		first := a.get("shop", path)
		return b.get("shop", path) == first && c.get("shop", path) == first
	})
}

func TestANodeRevertsByItselfWithTheRootGone(t *testing.T) {
	f := newFleet(t, oneShop, "a, probation: 1h", "b, probation: 15s")
	a, b := f.nodes["a"], f.nodes["b"]
	a.mustRun("apply", f.next("", f.site("shop", "broken")), "--emergency", "-m", "No time")
	a.kill()
	require.Equal(t, "500", b.says("shop"))
	f.await("b to revert", func() bool { return b.says("shop") == "one" })
	assert.Contains(t, b.mustRun("status"), "requests to the origin of shop failed")

	// Its own switches work meanwhile, and nothing else does.
	assert.Equal(t, b.get("shop", "/page"), b.get("shop", "/page"))
	b.mustRun("switch", "cache", "off")
	assert.NotEqual(t, b.get("shop", "/page"), b.get("shop", "/page"))
	output, err := b.run("switch", "cache", "off", "--everywhere")
	assert.Error(t, err)
	assert.Contains(t, output, "the root, a, cannot be reached")

	// The root died on probation, so it goes back too, and the operator can see both.
	a.start()
	assert.Equal(t, "one", a.says("shop"))
	f.await("the reverts to show", func() bool { return strings.Count(a.mustRun("rollout"), "rejects it") == 2 })

	// An operator can insist.
	a.mustRun("rollback", "v2", "--reason", "It was the origin")
	assert.Equal(t, []string{"500", "500"}, []string{a.says("shop"), b.says("shop")})
}

func TestARolloutBySiteCanBePausedSurvivesItsRootAndIsAborted(t *testing.T) {
	f := newFleet(t, func(f *fleet) string { return oneShop(f) + f.site("blog", "one") }, "a", "b")
	a, b := f.nodes["a"], f.nodes["b"]
	file := f.next("stages: [{sites: [blog], soak: 1h}, {}]", f.site("shop", "two"), f.site("blog", "two"))
	watched := make(chan string)
	watch := func(args ...string) {
		output, err := b.run(args...)
		assert.Error(t, err)
		watched <- output
	}
	go watch("apply", file)
	f.await("the first stage", func() bool { return a.says("blog") == "two" && b.says("blog") == "two" })
	assert.Equal(t, []string{"one", "one"}, []string{a.says("shop"), b.says("shop")})
	for i := range 20 {
		assert.Regexp(t, "^two ", b.get("blog", fmt.Sprint("/kept", i)))
	}
	output, err := a.run("apply", file)
	assert.Error(t, err)
	assert.Contains(t, output, "another rollout is in progress")

	b.mustRun("rollout", "pause")
	a.stop()
	assert.Contains(t, <-watched, `"edge-node rollout"`)
	a.start()
	assert.Equal(t, []string{"two", "one"}, []string{a.says("blog"), a.says("shop")})
	f.await("b to find the root", func() bool {
		output, _ := b.run("rollout")
		return strings.Contains(output, "paused in stage 1") && strings.Count(output, "on the candidate") == 2
	})
	b.mustRun("rollout", "resume")
	assert.Contains(t, b.mustRun("rollout", "abort", "--reason", "Second thoughts"), "is aborted")
	assert.Equal(t, []string{"one", "one"}, []string{a.says("blog"), b.says("blog")})
	for i := range 20 {
		assert.Regexp(t, "^one ", b.get("blog", fmt.Sprint("/kept", i)), "what the candidate fetched is gone")
	}

	moved := strings.Replace(f.site("shop", "one"), "shop.example", "shop.example, blog.example", 1)
	output, err = a.run("apply", f.next("stages: [{sites_percent: 50}, {}]", moved))
	assert.Error(t, err)
	assert.Contains(t, output, "the host blog.example moves between")
}

func TestARejectionShowsAndANewNodeStartsOnTheLastGoodVersion(t *testing.T) {
	f := newFleet(t, oneShop, "a", "b")
	a, b := f.nodes["a"], f.nodes["b"]
	a.mustRun("apply", f.next(quick, f.site("shop", "two")))
	needsDatabase := strings.Replace(f.site("shop", "three"), "}]}", `}], waf: {rules: [{id: r, action: block, expression: 'ip.src.country eq "PT"'}]}}`, 1)
	output, err := a.run("apply", f.next("stages: [{node: b}, {}]", needsDatabase))
	assert.Error(t, err)
	assert.Regexp(t, `rolled back in stage 1: .*\bb\b.*site shop`, output)
	assert.Regexp(t, `(?m)^b .* v3-\w+: .*site shop`, a.mustRun("rollout"))

	b.stop()
	require.NoError(t, os.RemoveAll(filepath.Join(f.dir, "b")))
	b.start()
	f.await("the new node to serve", func() bool { return b.says("shop") == "two" })

	// With its root gone it starts on that version too.
	a.stop()
	b.stop()
	b.start()
	assert.Equal(t, "two", b.says("shop"))
}

func TestANodeThatWasAwayAppliesPurgesBeforeItServesFromDisk(t *testing.T) {
	f := newFleet(t, oneShop, "a", "b, data_centre: default, cache: {disk_size: 10MiB}")
	a, b := f.nodes["a"], f.nodes["b"]
	pages := func(prefix string) (bodies []string) {
		for i := range 30 {
			bodies = append(bodies, b.get("shop", fmt.Sprint(prefix, i)))
		}
		return bodies
	}
	// Alone, b keeps every page itself.
	alone := func() {
		a.stop()
		f.await("a to leave", func() bool { return len(b.status().Cluster.Members) == 1 })
	}
	alone()
	purged, alsoPurged, kept := pages("/purged/1/"), pages("/purged/2/"), pages("/kept/")
	b.stop()
	a.start()
	a.mustRun("store", "backup", "before.backup")
	assert.Contains(t, a.mustRun("purge", "--prefix", "http://shop.example/purged/"), "away, and will apply it when they are back")
	a.mustRun("store", "restore", "before.backup")

	a.stop()
	b.start()
	require.EqualValues(t, 90, b.status().Cache.Objects)
	for i, body := range pages("/purged/1/") {
		require.NotEqual(t, purged[i], body, "it cannot know what it has missed, so the disk waits")
	}

	a.start()
	f.await("b to catch up", func() bool { return b.status().Cache.Objects == 30 })
	alone()
	assert.Equal(t, kept, pages("/kept/"))
	for i, body := range pages("/purged/2/") {
		require.NotEqual(t, alsoPurged[i], body)
	}
}

func TestAPromotedNodeTakesOverAndTheOldRootFollowsIt(t *testing.T) {
	f := newFleet(t, oneShop, "a", "b", "c")
	a, b, c := f.nodes["a"], f.nodes["b"], f.nodes["c"]
	a.mustRun("apply", f.next(quick, f.site("shop", "two")))
	c.mustRun("store", "backup", "two.backup")
	output, err := c.run("store", "restore", "two.backup")
	assert.Error(t, err)
	assert.Contains(t, output, "this node is not the root")
	a.stop()

	assert.Contains(t, b.mustRun("store", "promote"), "b is the root")
	f.await("c to find the new root", func() bool { return c.status().Configuration.Root == "b" })
	c.mustRun("rollout", "forget", "a")
	c.mustRun("apply", f.next(quick, f.site("shop", "three")))
	assert.Len(t, strings.Split(strings.TrimSpace(c.mustRun("history")), "\n"), 4)

	b.stop()
	b.start()
	a.start()
	f.await("the old root to follow", func() bool {
		return a.says("shop") == "three" && a.status().Configuration.Version == b.status().Configuration.Version
	})
	assert.False(t, a.status().Configuration.IsRoot)
	a.stop()
	a.start()
	assert.False(t, a.status().Configuration.IsRoot)

	b.mustRun("store", "restore", "two.backup")
	f.await("every node to return to the backup", func() bool {
		return a.says("shop") == "two" && b.says("shop") == "two" && c.says("shop") == "two" && strings.HasPrefix(c.status().Configuration.Version, "v2-")
	})
}

func TestAnUpgradeHandsOverTheStoreTheDiskAndARolloutInProgress(t *testing.T) {
	const disk = ", cache: {disk_size: 10MiB}"
	f := newFleet(t, func(f *fleet) string { return oneShop(f) + f.site("blog", "one") }, "a"+disk, "b"+disk)
	a, b := f.nodes["a"], f.nodes["b"]
	page := a.get("blog", "/page")
	file := f.next("skip_traffic: true, stages: [{node: b, soak: 1h}, {}]", f.site("shop", "two"), f.site("blog", "one"))
	applying := make(chan struct{})
	go func() {
		defer close(applying)
		_, _ = a.run("apply", file)
	}()
	f.await("the first stage", func() bool { return b.says("shop") == "two" })
	stop := f.browse("shop")

	writeProgram(t, filepath.Join(f.dir, "crash"), "#!/bin/sh\necho out of order >&2\nexit 1\n")
	for _, n := range []*fleetNode{a, b} {
		output, err := n.run("upgrade", "--binary", "./crash")
		assert.Error(t, err)
		assert.Contains(t, output, "out of order")
		assert.NotContains(t, output, "could not take everything back")
		n.upgrade()
	}
	<-applying
	answers := stop()
	assert.Equal(t, []string{"one"}, slices.Collect(maps.Keys(answers["a"])))
	assert.Equal(t, []string{"two"}, slices.Collect(maps.Keys(answers["b"])))

	f.await("b to reach the new root", func() bool {
		output, _ := b.run("rollout")
		return strings.Contains(output, "in stage 1") && strings.Contains(output, "on the candidate") && b.status().Configuration.Upstream == "a"
	})
	b.mustRun("rollout", "abort")
	b.mustRun("apply", f.next(quick, f.site("shop", "three"), f.site("blog", "one")))
	assert.Equal(t, []string{"three", "three"}, []string{a.says("shop"), b.says("shop")})
	assert.Equal(t, page, b.get("blog", "/page"), "it comes from a disk")
}

func TestADeadOriginCannotHide(t *testing.T) {
	f := newFleet(t, func(f *fleet) string { return oneShop(f) + f.site("blog", "one") }, "a, probation: 1h", "b, probation: 1h")
	a := f.nodes["a"]
	const plan = "deadline: 1s, max_failure_increase: 20%, latency_slack: 1s, min_requests: 20, stages: [{node: b, soak: 10ms}, {soak: 10ms}]"
	t.Run("behind cache hits", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var visitors sync.WaitGroup
		defer visitors.Wait()
		defer stop()
		for _, n := range f.nodes {
			for range 100 { // enough for a node that does not own it to keep a copy
				n.get("shop", "/popular")
			}
			visitors.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
					n.get("shop", "/popular")
				}
			})
		}
		output, err := a.run("apply", f.next(plan, f.site("shop", "broken"), f.site("blog", "one")))
		assert.Error(t, err)
		assert.Contains(t, output, "rolled back in stage 1")
	})
	t.Run("under a new name, beside a harmless change", func(t *testing.T) {
		defer f.browse("shop")()
		defer f.browse("blog")()
		renamed := strings.Replace(f.site("shop", "broken"), "name: shop", "name: shop2", 1)
		output, err := a.run("apply", f.next(strings.Replace(plan, "1s", "1m", 1), renamed, f.site("blog", "two")))
		assert.Error(t, err)
		assert.Contains(t, output, "rolled back in stage 1")
	})
}

func TestAnEmergencyPushOfTheStableSitesEndsARolloutAlsoOnANodeThatCrashed(t *testing.T) {
	f := newFleet(t, oneShop, "a", "b, cache: {disk_size: 10MiB}")
	a, b := f.nodes["a"], f.nodes["b"]
	failure := make(chan error)
	file := f.next("stages: [{node: b, soak: 1h}, {}]", f.site("shop", "two"))
	go func() {
		_, err := a.run("apply", file)
		failure <- err
	}()
	f.await("the first stage", func() bool {
		return b.says("shop") == "two" && strings.Contains(a.mustRun("rollout"), "on the candidate")
	})
	for range 5 {
		b.says("shop")
	}
	f.await("the pages to be on disk", func() bool { return b.status().Cache.DiskBytes >= 5<<12 })
	output, err := a.run("apply", "a.yaml")
	assert.Error(t, err)
	assert.Contains(t, output, "another rollout is in progress")

	b.kill()
	emergency := make(chan error)
	go func() {
		_, err := a.run("apply", "a.yaml", "--emergency", "-m", "Undo it")
		emergency <- err
	}()
	assert.Error(t, <-failure)
	b.start()
	assert.NoError(t, <-emergency)
	assert.Equal(t, "one", b.says("shop"))
	assert.Less(t, b.status().Cache.Objects, int64(2), "what the candidate fetched is gone")
}
