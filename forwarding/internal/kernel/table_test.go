package kernel

import (
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

// A new process's programs run on the table that an old one left in the chain, so a change needs a new bpf.pinFormat.
func TestLayoutV1(t *testing.T) {
	want, err := os.ReadFile("testdata/layout-v1.txt")
	require.NoError(t, err)
	require.Equal(t, string(want), promised.Layout("table", reflect.TypeFor[Table]()))
}
