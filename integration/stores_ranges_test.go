//go:build interop

package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

// cutAnswers returns a proxy for endpoint that ends each answer after so many bytes, and a count of the answers.
func cutAnswers(t *testing.T, endpoint string, size int64) (proxied string, answers *atomic.Int32) {
	target, err := url.Parse(endpoint)
	wantZkError(t, err, nil)
	answers = new(atomic.Int32)
	cutter := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		ModifyResponse: func(r *http.Response) error {
			answers.Add(1)
			r.Body = struct {
				io.Reader
				io.Closer
			}{io.LimitReader(r.Body, size), r.Body}
			return nil
		},
	})
	t.Cleanup(cutter.Close)
	return cutter.URL + target.Path, answers
}

// wantRanges cuts the first answer short, so a driver that fell back on it would need more requests.
func wantRanges(t *testing.T, endpoint string, open func(endpoint string) objectstore.Store) {
	data := storetest.Random(storetest.LargeSize)
	storetest.Put(t, open(endpoint), "key", data)
	proxied, answers := cutAnswers(t, endpoint, 3<<20)
	storetest.WantObject(t, open(proxied), "key", data)
	if answers.Load() != 9 {
		t.Errorf("the download took %d requests, want one for each 2 MiB", answers.Load())
	}
}

func TestS3DriversFetchRanges(t *testing.T) {
	server := rig.StartMinIO(t).S3
	useStoreEnv(t, server)
	for _, driver := range storeDrivers {
		t.Run(driver, func(t *testing.T) {
			bucket := server.NewBucket(t)
			wantRanges(t, server.Endpoint, func(endpoint string) objectstore.Store {
				return openS3Store(t, driver, awsstore.Config{Endpoint: endpoint, Bucket: bucket})
			})
		})
	}
}

func (c cloud) fetchesRanges(t *testing.T) {
	bucket := c.NewBucket(t)
	wantRanges(t, c.Endpoint, func(endpoint string) objectstore.Store {
		store, err := c.driver(t.Context(), endpoint, bucket, "")
		wantZkError(t, err, nil)
		return store
	})
}
