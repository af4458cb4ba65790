package demo

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

func TestMain(m *testing.M) {
	workers.RunIfChild()
	m.Run()
}

func TestThePrintedLinkOpensABusyDashboard(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs three nodes")
	}
	s, err := openShop()
	require.NoError(t, err)
	defer s.close()
	output, out := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		defer out.Close()
		ended <- (&tour{out: out, dir: t.TempDir(), shop: s}).stayOpen(ctx)
	}()
	defer func() {
		interrupt()
		rest, _ := io.ReadAll(output)
		assert.Empty(t, string(rest), "nothing goes wrong after the link")
		assert.NoError(t, <-ended)
	}()
	var page, token string
	for lines := bufio.NewScanner(output); token == "" && lines.Scan(); {
		page, token, _ = strings.Cut(strings.TrimSpace(lines.Text()), "#token=")
	}
	require.NotEmpty(t, token)

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, page+"data", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		var shown struct {
			Firewall struct{ Blocked int }
			Crawlers struct{ Total int }
			Sites    struct{ Rows []struct{ Hits int } }
			DNS      struct{ Types map[string]int }
			Rollout  struct{ Reached int }
		}
		require.NoError(t, json.NewDecoder(response.Body).Decode(&shown))
		require.Len(t, shown.Sites.Rows, 1)
		assert.NotContains(t, []int{shown.Sites.Rows[0].Hits, shown.Firewall.Blocked, shown.Crawlers.Total, shown.DNS.Types["A"], shown.Rollout.Reached}, 0)
	}, 2*time.Minute, 200*time.Millisecond)
}
