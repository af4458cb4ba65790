//go:build unix

package reserve_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

func TestTheExampleRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts SeaweedFS")
	}
	t.Setenv("S3_ENDPOINT", testlab.RequireSeaweed(t, t.TempDir()).URL)
	t.Setenv("S3_ACCESS_KEY", testlab.S3AccessKey)
	t.Setenv("S3_SECRET_KEY", testlab.S3SecretKey)
	first := testlab.Printed(t, Example)
	assert.Equal(t, "the origin is asked\ntide tables\n", first)
	later := first
	for tries := 0; later == first && tries < 60; tries++ { // a busy server may take over the example's second
		later = testlab.Printed(t, Example)
	}
	assert.Equal(t, "tide tables\n", later)
}
