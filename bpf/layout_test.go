package bpf

import (
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

// A new process takes over the maps of an old one. The kernel tests hold these types to the C.
func TestLayoutV1(t *testing.T) {
	got := promised.Layout("control", reflect.TypeFor[control]()) + promised.Layout("packet", reflect.TypeFor[currentPacket]()) +
		promised.Layout("flow", reflect.TypeFor[flowKey]()) + promised.Layout("sample", reflect.TypeFor[sampleRecord]())
	want, err := os.ReadFile("testdata/layout-" + pinFormat + ".txt")
	require.NoError(t, err)
	require.Equal(t, string(want), got)
}
