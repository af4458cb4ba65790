package workers_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/foreshore-go/foreshore/workers"
)

// The program's main, or TestMain, must begin with workers.RunIfChild().
func Example() {
	runtime, err := workers.New(workers.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	worker, err := runtime.Load(context.Background(), workers.Script{
		Variables: map[string]string{"DAY": "Friday"},
		Source: []byte(`export default {
			async fetch(request, env) {
				const page = await fetch(request)
				return new Response((await page.text()).replace("soon", "on " + env.DAY), page)
			},
		}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := worker.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "Your parcel comes soon.")
	}))

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "https://shop.example/", nil))
	fmt.Println(response.Body)
	// Output: Your parcel comes on Friday.
}

func ExampleScriptError() {
	runtime, err := workers.New(workers.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()

	_, err = runtime.Load(context.Background(), workers.Script{File: "shop.js", Source: []byte("export default {\n  fetch( {}\n}")})
	if problem, ok := errors.AsType[*workers.ScriptError](err); ok {
		fmt.Println(problem.File, problem.Line, problem.Column)
	}
	// Output: shop.js 3 1
}
