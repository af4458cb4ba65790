package main

import (
	"errors"
	"fmt"
	"time"
)

// errWrongAnswer marks an answer that came whole. Not even the death of a server excuses one.
var errWrongAnswer = errors.New("a wrong answer")

// A failure is a query, a handshake or a request that went wrong.
type failure struct {
	flow
	dc           *dataCentre
	action       string
	began, ended time.Time
	cause        error
}

func (c client) fail(f flow, began time.Time, action string, cause error) error {
	return &failure{flow: f, dc: c.dc, action: action, began: began, ended: time.Now(), cause: cause}
}

func (f *failure) Error() string {
	return fmt.Sprintf("%s, after %v: %s from %v in %s, flow %d: %v",
		f.ended.Format("15:04:05.000"), f.ended.Sub(f.began).Round(time.Millisecond), f.action, f.Src, f.dc.name, f.serial, f.cause)
}

func (f *failure) Unwrap() error { return f.cause }

// describe returns nil if there are no failures.
func describe(failures []error) error {
	const mostShown = 10
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("%d of the visitors' requests failed:\n%w", len(failures), errors.Join(failures[:min(len(failures), mostShown)]...))
}
