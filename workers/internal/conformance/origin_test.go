package conformance

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

const page = "<!doctype html><title>Café</title><h1>Teapots</h1><p>Delivery: <!--delivery--></p>"

// newOrigin answers every fetch of both runtimes, whatever its host.
func newOrigin() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", echo)
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=60")
		w.Header().Set("X-Powered-By", "origin")
		w.Header()["Set-Cookie"] = []string{"a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"}
		send(w, http.StatusOK, "text/html; charset=utf-8", page)
	})
	mux.HandleFunc("/gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = io.WriteString(packer, page)
		_ = packer.Close()
	})
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if to := r.URL.Query().Get("to"); to != "" {
			w.Header().Set("Location", to)
		}
		send(w, number(r, "code"), "text/plain", "status "+r.PathValue("code"))
	})
	mux.HandleFunc("/hops/{left}", func(w http.ResponseWriter, r *http.Request) {
		if left := number(r, "left"); left > 0 {
			w.Header().Set("Location", strconv.Itoa(left-1))
			w.WriteHeader(http.StatusFound)
		}
	})
	mux.HandleFunc("/lines/{count}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		pieces := bufio.NewWriterSize(w, 5000) // which end within characters
		for i := range number(r, "count") {
			_, _ = fmt.Fprintf(pieces, "línea %d €\n", i)
		}
		_ = pieces.Flush()
	})
	mux.HandleFunc("/mirror", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(body)
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	mux.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.Handle("/mailbox/{name}", &mailboxes{boxes: map[string]chan []byte{}})
	return mux
}

func send(w http.ResponseWriter, status int, contentType, body string) {
	if status == http.StatusNoContent || status == http.StatusNotModified {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.PathValue(name))
	return n
}

// echo describes a request.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	headers := map[string]string{}
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	delete(headers, "cdn-loop") // workerd leaves it to the network around it
	if len(body) == 0 {
		delete(headers, "content-length") // zero and none mean the same
	}
	description, _ := json.Marshal(struct {
		Method  string            `json:"method"`
		Host    string            `json:"host"`
		Target  string            `json:"target"`
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}{r.Method, r.Host, r.RequestURI, headers, string(body)})
	send(w, http.StatusOK, "application/json", string(description))
}

// mailboxes show what a script does after it has responded: a GET waits for a PUT's body.
type mailboxes struct {
	mu    sync.Mutex
	boxes map[string]chan []byte
}

func (m *mailboxes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	box := m.boxes[r.PathValue("name")]
	if box == nil {
		box = make(chan []byte, 8)
		m.boxes[r.PathValue("name")] = box
	}
	m.mu.Unlock()
	if r.Method == http.MethodPut {
		letter, _ := io.ReadAll(r.Body)
		box <- letter
		return
	}
	select {
	case letter := <-box:
		send(w, http.StatusOK, "text/plain", string(letter))
	case <-r.Context().Done():
	}
}
