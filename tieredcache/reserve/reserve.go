// Package reserve keeps a cache's long-lived responses in S3, so that what the servers evict need not
// come from the origin again. By default it takes those that are fresh for at least 10 hours, and
// keeps them for 30 days after their last request. When S3 fails or hangs, requests go to the origin.
//
//	store, err := reserve.New(reserve.Options{Endpoint: "https://s3.eu-west-1.amazonaws.com", Region: "eu-west-1",
//		Bucket: "edge", AccessKey: id, SecretKey: secret})
//	c, err := cache.New(cache.Options{Reserve: store})
//
// Give every server the same options. A miss costs one GET, and a hit a LIST as well.
//
// # Purges
//
// A purge of up to 100 URLs deletes their objects. Any other leaves a record in the bucket, which
// every hit is held against, so it takes effect at once however much it covers. What it covers
// is deleted when it is next asked for, or expires. Since clocks differ, it also covers what is
// fetched in the minute after it. An object that 1,000 such purges of its site have passed by is a miss.
package reserve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/foreshore-go/foreshore/cache"
)

// Options configures a Reserve. Endpoint, Bucket and the two keys are required.
type Options struct {
	// Endpoint is the service's URL, without the bucket, which must exist.
	Endpoint, Bucket string
	// Region is "us-east-1" by default.
	Region string
	// Prefix is the folder that the reserve has to itself. The default is "foreshore".
	Prefix string
	// The keys must allow getting, putting, deleting and listing in that folder.
	AccessKey, SecretKey string

	// MinLifetime is the shortest freshness lifetime that is worth keeping. The default is 10 hours.
	MinLifetime time.Duration
	// Retention is how long an object is kept after its last request, and up to a day more.
	// It is at least a day, and by default 30.
	Retention time.Duration
	// Timeout is how long S3 may be silent while a request waits. The default is 2 seconds. A purge waits three
	// times as long, and work in the background 15 times.
	Timeout time.Duration
	// Transport defaults to one that uses no proxy.
	Transport http.RoundTripper
	// Logger gets the failures of the daily sweep. Nil discards them.
	Logger *slog.Logger
}

// Reserve is a [cache.Reserve] in a bucket. It is safe for concurrent use. Make one with [New].
type Reserve struct {
	opts    Options
	client  minio.Core
	own     *http.Transport // nil if one was given
	records recordCache
	now     func() time.Time

	stop    context.CancelFunc
	running sync.WaitGroup
}

var _ cache.Reserve = (*Reserve)(nil)

// New checks the options, and does not contact S3. Once a day, one of the servers that share the bucket deletes what has expired.
func New(opts Options) (*Reserve, error) {
	r, err := open(opts, time.Now)
	if err != nil {
		return nil, fmt.Errorf("reserve: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.running.Go(func() { r.keepSweeping(ctx) })
	return r, nil
}

func open(opts Options, now func() time.Time) (*Reserve, error) {
	opts.Region, opts.Prefix = cmp.Or(opts.Region, "us-east-1"), cmp.Or(strings.Trim(opts.Prefix, "/"), "foreshore")
	opts.MinLifetime, opts.Retention = cmp.Or(opts.MinLifetime, 10*time.Hour), cmp.Or(opts.Retention, 30*day)
	opts.Timeout, opts.Logger = cmp.Or(opts.Timeout, 2*time.Second), cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	endpoint, err := url.Parse(opts.Endpoint)
	switch {
	case err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		strings.Trim(endpoint.Path, "/") != "" || endpoint.User != nil:
		return nil, errors.New("the endpoint must be a URL with no path or password, such as https://s3.eu-west-1.amazonaws.com")
	case s3utils.CheckValidBucketName(opts.Bucket) != nil:
		return nil, fmt.Errorf("%q is not a bucket's name", opts.Bucket)
	case len(opts.Prefix) > 256:
		return nil, errors.New("the prefix is longer than 256 bytes")
	case opts.AccessKey == "" || opts.SecretKey == "":
		return nil, errors.New("an access key and a secret key are required")
	case opts.Retention < day:
		return nil, fmt.Errorf("the retention is %v: it must be at least 24h", opts.Retention)
	case opts.MinLifetime < 0 || opts.Timeout < 0:
		return nil, errors.New("MinLifetime and Timeout cannot be negative")
	}
	r := &Reserve{opts: opts, now: now, stop: func() {}}
	if opts.Transport == nil {
		r.own = &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true}
		opts.Transport = r.own
	}
	r.client.Client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(opts.AccessKey, opts.SecretKey, ""), Region: opts.Region,
		Secure: endpoint.Scheme == "https", Transport: opts.Transport, MaxRetries: 1,
	})
	return r, err
}

// Close stops the sweeping. Close the caches that use the reserve first.
func (r *Reserve) Close() error {
	r.stop()
	r.running.Wait()
	if r.own != nil {
		r.own.CloseIdleConnections()
	}
	return nil
}
