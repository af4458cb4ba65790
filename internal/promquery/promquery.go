// Package promquery makes instant queries of Prometheus's HTTP API, without linking its client.
package promquery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Options configures a Client.
type Options struct {
	// URL is the server's, without /api/v1. It is required.
	URL string
	// Transport is by default http.DefaultTransport.
	Transport http.RoundTripper
	// MaxReply limits a reply's bytes. It is by default 4 MiB.
	MaxReply int
}

// Client queries one server. It is safe for concurrent use.
type Client struct {
	endpoint string
	http     *http.Client
	maxReply int
}

// Sample is the value of one series, which may be NaN or infinite. A scalar has no labels.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// New checks the options, and does not contact the server.
func New(opts Options) (*Client, error) {
	u, err := url.Parse(opts.URL)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("prometheus: the URL must be http or https, with a host") // unquoted: it may hold a password
	case opts.MaxReply < 0:
		return nil, fmt.Errorf("prometheus: MaxReply is %d, and must be positive", opts.MaxReply)
	}
	return &Client{u.JoinPath("api/v1/query").String(), &http.Client{Transport: opts.Transport}, cmp.Or(opts.MaxReply, 4<<20)}, nil
}

// Query evaluates an expression at a time, or if that is zero, at the server's present. No series
// is no error. A reply with warnings is one, since it may be partial. Only ctx limits the time it takes.
func (c *Client) Query(ctx context.Context, query string, at time.Time) ([]Sample, error) {
	samples, err := c.query(ctx, query, at)
	if err != nil {
		return nil, fmt.Errorf("prometheus: %w", err)
	}
	return samples, nil
}

func (c *Client) query(ctx context.Context, query string, at time.Time) ([]Sample, error) {
	form := url.Values{"query": {query}}
	if !at.IsZero() {
		form.Set("time", at.UTC().Format(time.RFC3339Nano))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(c.maxReply)+1))
	if err != nil {
		return nil, err
	}
	if len(body) > c.maxReply {
		return nil, fmt.Errorf("the reply is over the limit of %d bytes", c.maxReply)
	}
	return parse(response.StatusCode, body)
}

func parse(status int, body []byte) ([]Sample, error) {
	var reply struct {
		Status, Error string
		Warnings      []string
		Data          struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	err := json.Unmarshal(body, &reply)
	switch {
	case reply.Error != "":
		return nil, fmt.Errorf("status %d: %.256s", status, reply.Error)
	case status != http.StatusOK:
		return nil, fmt.Errorf("status %d", status)
	case err != nil:
		return nil, fmt.Errorf("reading the reply: %w", err)
	case reply.Status != "success":
		return nil, fmt.Errorf("the reply's status is %.32q", reply.Status)
	case len(reply.Warnings) > 0:
		return nil, fmt.Errorf("the reply may be partial: %.256s", reply.Warnings[0])
	}
	return parseResult(reply.Data.ResultType, reply.Data.Result)
}

type series struct {
	Metric map[string]string
	Value  [2]json.RawMessage // a time, and a number in a string
}

func parseResult(kind string, result []byte) (samples []Sample, err error) {
	var all []series
	switch kind {
	case "vector":
		err = json.Unmarshal(result, &all)
	case "scalar":
		all = make([]series, 1)
		err = json.Unmarshal(result, &all[0].Value)
	default:
		return nil, fmt.Errorf("the result is a %.32q, and must be a vector or a scalar", kind)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the result: %w", err)
	}
	for _, s := range all {
		value, err := strconv.ParseFloat(strings.Trim(string(s.Value[1]), `"`), 64)
		if err != nil {
			return nil, fmt.Errorf("a series has %.32q for a number", s.Value[1])
		}
		samples = append(samples, Sample{s.Metric, value})
	}
	return samples, nil
}
