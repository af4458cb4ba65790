package plane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/certs"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/seal"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/internal/testlab/promised"
	"github.com/foreshore-go/foreshore/quicksilver"
	"github.com/foreshore-go/foreshore/rollout"
)

// sampleV1 is the data directory of a node called "a", and a backup of its store. It started with one plain site,
// and then had an apply, a switch, another apply and a rollback. Its secret and its keys protect nothing.
func sampleV1(t *testing.T) *bench {
	b := &bench{t: t, dir: promised.Unzip(t, "testdata/v1.zip"), origin: "http://127.0.0.1:3000", name: "a"}
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	b.dns, err = authdns.New(authdns.Options{TCP: tcp, UDP: udp})
	require.NoError(t, err)
	t.Cleanup(b.dns.Close)
	return b
}

// checkSampleV1 expects what only the store has, since the files that the site names are not in the sample.
func (b *bench) checkSampleV1() {
	t, stats := b.t, b.Stats()
	require.Empty(t, stats.Error)
	assert.Equal(t, stats.Stable, stats.Version)
	assert.Equal(t, []site.Switch{{Site: "shop", Block: site.RuleBlock, Rule: "office"}}, stats.Switches)
	assert.Equal(t, []authdns.ZoneStats{{Name: "shop.example", Serial: 7, Records: 3}}, b.dns.Stats().Zones)

	shop := b.opts.Router.Current().Site("shop").Config()
	assert.Equal(t, "two", shop.Origins[0].HostHeader)
	assert.Equal(t, config.Log, shop.WAF.CRSMode)
	assert.Equal(t, 1, shop.WAF.OwnRules)
	pair, err := shop.Certificates[0].Load()
	require.NoError(t, err)
	assert.Equal(t, []string{"shop.example"}, pair.Leaf.DNSNames)

	var history []string
	for _, e := range b.root().controller.History() {
		history = append(history, fmt.Sprintf("%.2s %s %s", e.Version.ID, e.Kind, e.Outcome))
	}
	assert.Equal(t, []string{"v3 rollback completed", "v4 staged completed", "v3 emergency completed", "v2 staged completed", "v1 staged completed"}, history)
}

func TestADataDirectoryOfV1Serves(t *testing.T) {
	b := sampleV1(t)
	b.start(b.site("shop", "one", ""))
	b.checkSampleV1()
	assert.Equal(t, []site.Switch{{Site: "shop", Block: site.CacheBlock}}, b.Stats().LocalSwitches)
}

func TestABackupOfV1IsRestored(t *testing.T) {
	b := sampleV1(t)
	for _, name := range []string{"store", "applied", "state.json"} {
		require.NoError(t, os.RemoveAll(filepath.Join(b.dir, "state", name)))
	}
	backup, err := os.ReadFile(filepath.Join(b.dir, "backup"))
	require.NoError(t, err)
	b.start(b.site("other", "one", ""))
	require.NoError(t, b.checkBackup(t.Context(), bytes.NewReader(backup)))
	require.NoError(t, b.restore(t.Context(), bytes.NewReader(backup), func(string) {}))
	b.checkSampleV1()
}

// whole decodes a record, and fails if that lost a key.
func whole[T any](t *testing.T, data []byte) T {
	value, err := decode[T](data)
	require.NoError(t, err)
	assert.JSONEq(t, string(data), string(encode(value)))
	return value
}

// A running node would tidy some of these away as the sample ages.
func TestEveryValueOfV1IsRead(t *testing.T) {
	dir := filepath.Join(promised.Unzip(t, "testdata/v1.zip"), "state")
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	require.NoError(t, err)
	local := whole[stored](t, data)
	assert.Equal(t, "b", local.PromotedOver)

	secrets, err := config.LoadSecrets(filepath.Join(dir, ownSecretFile))
	require.NoError(t, err)
	keys := seal.NewKeyring(cluster.Keys(secrets, "sealed values"))
	store, err := quicksilver.Open(filepath.Join(dir, storeDir), quicksilver.Options{})
	require.NoError(t, err)
	defer store.Close()
	values, blobs := map[string][]byte{}, config.Blobs{}
	for item, err := range store.Scan(t.Context(), "") {
		require.NoError(t, err)
		if strings.HasPrefix(item.Key, blobPrefix) || strings.HasPrefix(item.Key, certs.Prefix) {
			item.Value, err = keys.Open(item.Key, item.Value)
			require.NoError(t, err)
		}
		if strings.HasPrefix(item.Key, blobPrefix) {
			assert.Equal(t, item.Key, chunkKey(blobs.Add(item.Value), 0))
		} else {
			values[item.Key] = item.Value
		}
	}
	take := func(key string) []byte {
		require.Contains(t, values, key)
		defer delete(values, key)
		return values[key]
	}

	assert.Equal(t, "a", whole[string](t, take(rootKey)))
	assert.Equal(t, local.Pardoned, whole[pardon](t, take(pardonKey)).ID)
	assert.Len(t, whole[knownFiles](t, take(fileKey)).Applied, 2)
	assert.Equal(t, loggedPurge{Done: []string{"b"}, Parts: []caching.Purge{{
		Site: "shop", URLs: []string{"https://shop.example/a"}, Prefixes: []string{"https://shop.example/b/"}, Hosts: []string{"shop.example"}, Tags: []string{"news"},
	}, {Site: "old", Everything: true}}}, whole[loggedPurge](t, take(purgeKey(whole[int64](t, take(lastPurgeKey))))))
	assert.Contains(t, string(take(certs.RecordPrefix+"shop.example")), "BEGIN CERTIFICATE")
	assert.Contains(t, string(take(recordPrefix+"nodes")), `"name":"a"`)
	var directive rollout.Directive
	require.NoError(t, json.Unmarshal(take(directiveKey), &directive))
	assert.Equal(t, "ana", directive.Stable.Author)
	var state struct{ History []rollout.Entry }
	require.NoError(t, json.Unmarshal(take(recordPrefix+"state"), &state))
	assert.Empty(t, values)

	// A blob that is not reached would be deleted.
	reached := map[config.Hash]bool{}
	for _, e := range state.History {
		hash := config.Hash(e.Version.Data)
		manifest, err := version.Decode(blobs[hash])
		require.NoError(t, err)
		assert.Equal(t, blobs[hash], manifest.Encode())
		reached[hash] = true
		for _, entry := range manifest.Sites {
			require.NoError(t, config.Reach(entry.Source, blobs.Load, reached))
		}
	}
	assert.Len(t, reached, len(blobs))
}

func TestALaterFormatIsNamed(t *testing.T) {
	const want = "2.* this release reads 1"
	later := []byte(`{"format":2,"value":[],"text":[]}`)
	_, err := decode[pardon](later)
	assert.Regexp(t, want, err)
	blobs := config.Blobs{}
	_, err = config.LoadSource(blobs.Add(later), blobs.Load)
	assert.Regexp(t, want, err)
	_, err = version.Decode([]byte{4}) // 2, as a varint
	assert.Regexp(t, want, err)
}
