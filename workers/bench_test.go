package workers_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

// BenchmarkRequest shows the supervisor's allocations. bench/workers measures both processes.
func BenchmarkRequest(b *testing.B) {
	runtime, err := workers.New(workers.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	defer runtime.Close()
	w, err := runtime.Load(b.Context(), workers.Script{Source: handling(`return new Response("Hello")`)})
	require.NoError(b, err)
	handler := w.Handler(nil)
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		for pb.Next() {
			handler.ServeHTTP(httptest.NewRecorder(), r)
		}
	})
}
