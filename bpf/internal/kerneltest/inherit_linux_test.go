package kerneltest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/xdptest"
)

func TestAChainIsInheritedThroughItsFiles(t *testing.T) {
	network := testlab.RequireNetwork(t)
	probe := xdptest.NewProbe(t, network)
	first := xdptest.RequireOn(t, network, bpf.Options{Mode: bpf.Generic}).Chain
	setStage(t, first, bpf.BeforeFilter, dropLength(100))
	files, err := first.Files()
	require.NoError(t, err)
	require.NoError(t, first.Close())
	_, err = first.Files()
	require.ErrorIs(t, err, bpf.ErrClosed)
	require.Equal(t, []int{200}, probe.Arrivals(t, 100, 200))

	attach := func(host *testlab.Host, files map[string]*os.File) error {
		return host.Do(func() error {
			_, err := bpf.Attach(testlab.Interface, bpf.Options{Inherit: files})
			return err
		})
	}
	require.ErrorContains(t, attach(network.Outside, files), "on another interface")
	require.ErrorContains(t, attach(network.Edge, map[string]*os.File{"v2/link": files["v1/link"]}), "no link in format v1")

	second := xdptest.RequireOn(t, network, bpf.Options{Inherit: files, PinPath: filepath.Join(testlab.RequireBPFFS(t), "edge")}).Chain
	require.Equal(t, bpf.Generic, second.Mode())
	for _, file := range files {
		require.NoError(t, file.Close())
	}
	require.NoError(t, second.Close())
	require.Equal(t, []int{200}, probe.Arrivals(t, 100, 200), "now it is pinned")
}
