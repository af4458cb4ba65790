package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/bench/internal/servers"
	"github.com/foreshore-go/foreshore/bench/internal/traffic"
)

// The seeds of what is not measured. A turn's seed is its number.
const pageSeed, fillSeed, attackSeed = 1 << 32, 2 << 32, 3 << 32

func newPages() []string {
	visitor, paths := traffic.NewVisitor(pageSeed), make([]string, pages)
	for i := range paths {
		paths[i] = (&url.URL{Path: visitor.Path()}).EscapedPath()
	}
	return paths
}

// requestFor writes a browser's request out, for another path.
func requestFor(path string, e *traffic.Exchange) []byte {
	if _, query, has := strings.Cut(e.Target, "?"); has {
		path += "?" + query
	}
	text := bytes.NewBufferString("GET " + path + " HTTP/1.1\r\nHost: shop.example\r\n")
	_ = e.Header.Write(text) // a buffer cannot fail
	return append(text.Bytes(), "\r\n"...)
}

// contender is a server behind the OWASP rules. Each gets the same requests in a turn, a slow one only the first of them.
type contender struct {
	lab         *servers.Lab
	server      *servers.Server
	pages       []string
	connections int
	// statuses has the answers of each turn.
	statuses [][]int
}

func (c *contender) send(count int, request func(i int) []byte) (servers.Outcome, error) {
	requests := make([][]byte, count)
	for i := range requests {
		requests[i] = request(i)
	}
	return c.lab.Send(c.server, requests, c.connections)
}

// fill asks for each page several times, as a false alarm may stop one request.
func (c *contender) fill() error {
	visitor := traffic.NewVisitor(fillSeed)
	_, err := c.send(4*pages, func(i int) []byte { return requestFor(c.pages[i%pages], visitor.Get()) })
	return err
}

// turn measures the microseconds of CPU for each request that is served. The rules' false alarms count only as cost.
func (c *contender) turn(count int) func() (float64, error) {
	return func() (float64, error) {
		visitor := traffic.NewVisitor(uint64(len(c.statuses)))
		outcome, err := c.send(count, func(int) []byte { return requestFor(visitor.Pick(c.pages...), visitor.Get()) })
		if err != nil {
			return 0, err
		}
		c.statuses = append(c.statuses, outcome.Statuses)
		served, blocked := countOf(outcome.Statuses, http.StatusOK), countOf(outcome.Statuses, http.StatusForbidden)
		if served+blocked < count || served < count*95/100 {
			return 0, fmt.Errorf("of %d requests, %s served %d and blocked %d", count, c.server.Name, served, blocked)
		}
		return float64(outcome.CPU.Microseconds()) / float64(served), nil
	}
}

func (c *contender) blockedShare() float64 {
	all := slices.Concat(c.statuses...)
	return float64(countOf(all, http.StatusForbidden)) / float64(len(all))
}

func countOf(statuses []int, wanted int) (count int) {
	for _, status := range statuses {
		if status == wanted {
			count++
		}
	}
	return count
}
