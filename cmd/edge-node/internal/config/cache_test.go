package config

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/tieredcache/reserve"
)

func TestEveryKeyOfTheCacheAndTheCluster(t *testing.T) {
	const day = 24 * time.Hour
	c, err := Load("testdata/cache.yaml")
	require.NoError(t, err)
	assert.Equal(t, Node{
		Name: "porto-1", DataCentre: "porto", RegionalTier: "madrid",
		Cluster: Cluster{
			Secrets: []Secret{Secret("an-example-that-protects-nothing-1"), Secret("an-example-that-protects-nothing-2")}, Peers: "10.0.0.1:7948", Weight: 3,
			AdvertisePeers: netip.MustParseAddrPort("198.51.100.1:7948"),
			Gossip:         Gossip{Listen: "10.0.0.1:7946", Join: []string{"10.0.0.2:7946"}},
			WideGossip:     Gossip{Listen: ":7947", Advertise: netip.MustParseAddrPort("198.51.100.1:7947"), Join: []string{"seed.example:7947"}},
		},
		Cache: Storage{
			MemorySize: 1 << 30, DiskSize: 2e9, MaxObjectSize: 1e8, Dir: "/var/cache/edge",
			CollapseTimeout: 5 * time.Second, PeerTimeout: time.Second, TierWindow: 2 * day, TierRevisit: 30 * time.Minute,
			Reserve: reserve.Options{
				Endpoint: "http://127.0.0.1:8333", Bucket: "edge", Region: "eu-west-1", Prefix: "shop", AccessKey: "id", SecretKey: "an-example-key",
				MinLifetime: time.Hour, Retention: 7 * day, Timeout: 3 * time.Second,
			},
		},
	}, c.Node)
	assert.NotContains(t, fmt.Sprint(c.Node.Cluster), "protects")

	site := CacheSettings{
		Policy: cache.Policy{DefaultLifetime: time.Minute, StaleWhileRevalidate: 10 * time.Second, StaleIfError: time.Hour, SupplyLastModified: true},
		Key:    CacheKey{IgnoreQuery: []string{"utm_*"}, SortQuery: true, Headers: []string{"X-Device"}, Cookies: []string{"currency"}},
	}
	private, static := site, site
	private.Policy.Bypass = true
	static.Policy.Lifetime, static.Policy.StaleIfError, static.Policy.IgnoreClientDirectives = 30*day, 0, true
	static.Key = CacheKey{KeepQuery: []string{"v"}}
	assert.Equal(t, Cache{UpperTier: "lisbon", FallbackTier: "madrid", CacheSettings: site, Rules: []CacheRule{
		{Cookies: []string{"session*"}, CacheSettings: private}, {Paths: []string{"/static/*", "*.css"}, CacheSettings: static},
	}}, c.Sites[0].Cache)
	assert.Equal(t, Cache{Off: true, Untiered: true}, c.Sites[1].Cache)
}

func TestFaultsInTheCacheAndTheCluster(t *testing.T) {
	node := func(text string) string { return "version: 1\nnode: {" + text + "}\n" + oneSite }
	site := func(text string) string { return "version: 1\n" + oneSite + "    cache: {" + text + "}\n" }
	for text, want := range map[string]string{
		node("cache: {dir: here}"):            "needs a disk_size",
		node("cache: {memory_size: 512}"):     "not a size from 1MiB",
		node("cache: {tiers: {window: 1ms}}"): "the least is 1s",
		node("cache: {reserve: {bucket: b}}"): `needs the key "endpoint"`,
		node("cache: {reserve: {endpoint: s3.example, bucket: edge, access_key: a, secret_key_file: short.txt}}"): "the endpoint must be a URL",
		node(`cluster: {secret_file: short.txt, peers: {listen: ":1"}, gossip: {listen: "10.0.0.1:2"}}`):          "32 to 1024 characters",
		node(`cluster: {peers: {listen: ":1"}, gossip: {listen: ":2"}}`):                                          "set advertise",
		node(`cluster: {peers: {listen: "10.0.0.1:1"}, gossip: {listen: "10.0.0.1:1"}}`):                          "already claimed",
		node("regional_tier: madrid"):                         "needs cluster.wide_gossip",
		node("cache: {disk_size: 2MB, max_object_size: 1GB}"): "larger than disk_size",
		site("upper_tier: a, fallback_tier: a"):               "must differ",
		site("lifetme: 1h"):                                   `did you mean "lifetime"`,
		site("lifetime: 400d"):                                "from 1ms to 365d",
		site("fallback_tier: a"):                              "needs upper_tier",
		site("rules: [{bypass: true}]"):                       "needs paths, cookies or both",
		site("rules: [{paths: [static/*]}]"):                  "is not a path",
		site(`key: {headers: ["X Device"]}`):                  "is not a name",
	} {
		_, err := parseText(text)
		assert.ErrorContains(t, err, want, text)
	}
}
