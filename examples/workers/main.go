// Command workers runs two sites' scripts side by side. One changes its origin's page; the other
// never ends, and fails alone.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/workers"
)

var scripts = map[string]string{
	"shop.example": `let visits = 0
		export default {
			async fetch(request) {
				const page = await fetch(request)
				return new Response(await page.text() + " You are visitor " + ++visits + ".", page)
			},
		}`,
	"loop.example": `export default { fetch() { for (;;); } }`,
}

func main() {
	workers.RunIfChild()
	runtime, err := workers.New(workers.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	origin := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Welcome.") })
	sites := http.NewServeMux()
	for host, source := range scripts {
		worker, err := runtime.Load(context.Background(), workers.Script{
			Name: host, Source: []byte(source), Limits: workers.Limits{CPUTime: 50 * time.Millisecond},
		})
		if err != nil {
			log.Fatal(err)
		}
		sites.Handle(host+"/", worker.Handler(origin))
	}

	for _, host := range []string{"shop.example", "loop.example", "shop.example"} {
		response := httptest.NewRecorder()
		sites.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "https://"+host+"/", nil))
		fmt.Printf("%s: %d %s\n", host, response.Code, strings.TrimSpace(response.Body.String()))
	}
}
